# Lets every pod that reads the archive reach an object store. Narrow the range and set the port to those of yours.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: roadice-archive
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [gateway, ray, backup]}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
      ports: [{port: 443}]
