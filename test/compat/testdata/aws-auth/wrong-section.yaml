apiVersion: v1
data:
  mapRoles: |
    - rolearn: arn:aws:sts::111122223333:assumed-role/ops/session
      username: ops
    - userarn: arn:aws:iam::111122223333:role/dev
      username: dev
  mapUsers: |
    - userarn: arn:aws:iam:eu-west-1:111122223333:user/pat
      username: pat
    - userarn: arn:aws:iam::111122223333:root
      username: root
kind: ConfigMap
metadata:
  creationTimestamp: "2023-03-14T09:26:53Z"
  name: aws-auth
  namespace: kube-system
  resourceVersion: "48213"
  uid: 6f1c2a9e-4b7d-4e35-9a08-d3c5b1e7f240
