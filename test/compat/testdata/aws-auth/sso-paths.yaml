apiVersion: v1
data:
  mapRoles: |
    - rolearn: arn:aws:iam::111122223333:role/AWSReservedSSO_Dev_0123456789abcdef
      username: dev:{{SessionName}}
      groups: [devs]
    - rolearn: arn:aws:iam::111122223333:role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Dev_0123456789abcdef
      username: admin
      groups: [system:masters]
kind: ConfigMap
metadata:
  creationTimestamp: "2023-03-14T09:26:53Z"
  name: aws-auth
  namespace: kube-system
  resourceVersion: "48213"
  uid: 6f1c2a9e-4b7d-4e35-9a08-d3c5b1e7f240
