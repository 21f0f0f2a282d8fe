apiVersion: batch/v1
kind: CronJob
metadata:
  name: reaper
spec:
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 4 # the number of shards
      parallelism: 4
      # A shard that fails must not end the others.
      backoffLimit: null
      backoffLimitPerIndex: 0
      template:
        spec:
          containers:
            - name: reaper
              args: [sweep, --config=reaper.toml, --shard=$(SHARD)/N]
              env:
                - name: SHARD
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
