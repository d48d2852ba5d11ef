# Every pod may ask DNS. All else is refused, unless a policy below allows it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: roadice-default
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: roadice-gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: gateway}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {roadice-client: "true"}
      ports: [{port: 50051}, {port: 8451}]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: redis}
      ports: [{port: 6379}]
    - to:
        - podSelector:
            matchLabels: {ray.io/cluster: roadice, ray.io/node-type: head}
      ports: [{port: 10001}]
    # Notifications, polled feeds and weather services, but not the link-local range of the clouds' metadata services.
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
      ports: [{port: 443}, {port: 465}, {port: 587}] # HTTPS and mail submission
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: roadice-ray
spec:
  podSelector:
    matchLabels: {ray.io/cluster: roadice}
  policyTypes: [Ingress, Egress]
  ingress:
    # Ray's workers call each other on ports of their own choosing.
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: roadice}
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: gateway}
      ports: [{port: 10001}]
  egress:
    - to:
        - podSelector:
            matchLabels: {ray.io/cluster: roadice}
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: redis}
      ports: [{port: 6379}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: roadice-backup
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: backup}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: redis}
      ports: [{port: 6379}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: roadice-redis
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: redis}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: [gateway, ray, backup]}
      ports: [{port: 6379}]
