apiVersion: batch/v1
kind: CronJob
metadata:
  name: reaper
spec:
  schedule: "17 * * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 1800
  successfulJobsHistoryLimit: 3
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      activeDeadlineSeconds: 3300
      backoffLimit: 0 # Reaper retries its requests, and the next sweep finishes what is left
      template:
        metadata:
          labels:
            app.kubernetes.io/name: reaper
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 30
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: reaper
              image: reaper
              workingDir: /etc/reaper
              args: [sweep, --config=reaper.toml]
              envFrom:
                - secretRef:
                    name: reaper
                    optional: true # workload identity needs none
              resources:
                requests: { cpu: 500m, memory: 512Mi, ephemeral-storage: 256Mi }
                limits: { cpu: "2", memory: 1Gi, ephemeral-storage: 2Gi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              volumeMounts:
                - { name: config, mountPath: /etc/reaper, readOnly: true }
                - { name: spool, mountPath: /tmp }
          volumes:
            - name: config
              configMap:
                name: reaper
            - name: spool # the keys of large runs wait here between listing and deletion
              emptyDir:
                sizeLimit: 2Gi
