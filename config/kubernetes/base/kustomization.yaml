apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cronjob.yaml
configMapGenerator:
  - name: reaper
    files:
      - reaper.toml
images:
  - name: reaper
    # Build the Dockerfile, push the image, and put its name here. This one resolves nowhere.
    newName: registry.invalid/reaper
    newTag: 0.2.0
