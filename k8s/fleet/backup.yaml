# A daily export, named after the weekday, so that a week of them is kept.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: roadice-backup
spec:
  schedule: 17 11 * * *
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      activeDeadlineSeconds: 7200
      template:
        metadata:
          labels: {app.kubernetes.io/component: backup}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: backup
              image: roadice
              workingDir: /backups
              command: [sh, -c, 'roadice export --without-archive "$(date -u +%A).roadice"']
              envFrom:
                - secretRef: {name: roadice-archive, optional: true}
              env:
                - name: REDIS_PASSWORD
                  valueFrom:
                    secretKeyRef: {name: roadice, key: redis_password}
                - {name: ROADICE_STORE, value: "redis://:$(REDIS_PASSWORD)@roadice-redis:6379/0"}
              resources:
                requests: {cpu: 250m, memory: 512Mi}
                limits: {memory: 2Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
                - {name: backups, mountPath: /backups}
          volumes:
            - {name: tmp, emptyDir: {}}
            - {name: backups, persistentVolumeClaim: {claimName: roadice-backups}}
