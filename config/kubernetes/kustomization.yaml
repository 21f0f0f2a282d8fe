# One pod for each sweep. For several, apply sharded/ instead.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
