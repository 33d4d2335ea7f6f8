apiVersion: v1
kind: ConfigMap
metadata:
  name: aws-auth
  namespace: kube-system
data:
  mapRoles: |
    - rolearn: arn:aws:iam::111122223333:role/eks-nodes
      username: system:node:{{EC2PrivateDNSName}}
      groups: [system:bootstrappers, system:nodes]
    - rolearn: arn:aws:iam::111122223333:role/eks-windows-nodes
      username: system:node:{{EC2PrivateDNSName}}
      groups:
      - eks:kube-proxy-windows # DNS needs it
      - system:bootstrappers
      - system:nodes
    - rolearn: arn:aws:iam::111122223333:role/eks-fargate
      username: system:node:{{SessionName}}
      groups: [system:bootstrappers, system:nodes, system:node-proxier]
    - rolearn: arn:aws:iam::111122223333:role/AWSReservedSSO_Platform_5f2c9a1e7b3d4c68
      username: platform:{{SessionName}}
      groups: [system:masters]
    - rolearn: arn:aws:iam::111122223333:role/ci
      username: ci
      groups: [system:masters]
    - rolearn: arn:aws:iam::111122223333:role/ci
      username: ci
      groups: [deployers]
    - rolearn: arn:aws:iam::111122223333:role/teams/data
      username: data
      groups: [system:masters]
    - rolearn: arn:aws:iam::444455556666:role/auditor
      username: auditor
      groups: [view]
  mapUsers: |
    - userarn: arn:aws:iam::111122223333:user/break-glass
      username: break-glass
      groups: [system:masters]
