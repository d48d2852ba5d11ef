apiVersion: apps/v1
kind: Deployment
metadata:
  name: roadice-gateway
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/component: gateway}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be named ROADICE_*, like the settings
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      shareProcessNamespace: true # the pod's pause process then reaps orphans
      # Evicted 30 s after its node fails, instead of 300 s.
      tolerations:
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: gateway}
      containers:
        - name: gateway
          image: roadice
          command: [roadice, serve, --host, 0.0.0.0, --ray, "ray://roadice-head-svc:10001", --worker-groups]
          envFrom:
            - configMapRef: {name: roadice-settings}
            # For settings that hold secrets: webhooks, polled URLs, and the weather services' URLs and keys.
            - secretRef: {name: roadice-private-settings, optional: true}
            - secretRef: {name: roadice-archive, optional: true}
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: roadice, key: redis_password}
            - name: READ_TOKEN
              valueFrom:
                secretKeyRef: {name: roadice, key: read_token}
            - name: METRICS_TOKEN
              valueFrom:
                secretKeyRef: {name: roadice, key: metrics_token}
            - name: ROADICE_WRITE_TOKENS
              valueFrom:
                secretKeyRef: {name: roadice, key: write_token}
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef: {name: roadice, key: auth_token}
            - {name: RAY_AUTH_MODE, value: token}
            - {name: ROADICE_READ_TOKENS, value: $(READ_TOKEN) $(METRICS_TOKEN)}
            - {name: ROADICE_STORE, value: "redis://:$(REDIS_PASSWORD)@roadice-redis:6379/0"}
            - {name: ROADICE_TLS_CERT, value: /etc/roadice/tls.crt}
            - {name: ROADICE_TLS_KEY, value: /etc/roadice/tls.key}
            - {name: HOME, value: /tmp}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: https, containerPort: 8451}
          # None of these fails when the store or Ray does: a gateway must go on answering, and show UNKNOWN.
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep: {seconds: 10} # until no node sends it new connections
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/roadice, readOnly: true}
            - {name: files, mountPath: /run/roadice, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: tls, secret: {secretName: roadice-tls}}
        # Configuration files that may hold secrets: notifications and feeds.
        - {name: files, secret: {secretName: roadice-files, optional: true}}
---
apiVersion: v1
kind: Service
metadata:
  name: roadice
  labels: {app.kubernetes.io/component: gateway}
spec:
  selector: {app.kubernetes.io/component: gateway}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: https, port: 8451, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: roadice-gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
