apiVersion: v1
data:
  mapRoles: |
    - rolearn: arn:aws:iam::111122223333:role/win
      username: system:node:{{EC2PrivateDNSName}}
      groups:
      - eks:kube-proxy-windows # keep, DNS needs it
      - system:bootstrappers
      - system:nodes
kind: ConfigMap
metadata:
  creationTimestamp: "2023-03-14T09:26:53Z"
  name: aws-auth
  namespace: kube-system
  resourceVersion: "48213"
  uid: 6f1c2a9e-4b7d-4e35-9a08-d3c5b1e7f240
