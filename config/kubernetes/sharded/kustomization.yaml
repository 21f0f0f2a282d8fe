# Each sweep is an Indexed Job, with one pod for each shard.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - path: indexed.yaml
replacements:
  # The N of --shard is always `completions`. Were it larger, some runs would never be swept.
  - source:
      kind: CronJob
      fieldPath: spec.jobTemplate.spec.completions
    targets:
      - select:
          kind: CronJob
        fieldPaths:
          - spec.jobTemplate.spec.template.spec.containers.[name=reaper].args.2
        options:
          delimiter: /
          index: 1
