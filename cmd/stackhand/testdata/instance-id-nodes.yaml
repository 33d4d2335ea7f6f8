data:
  mapRoles: |
    - groups:
        - system:nodes
        - system:bootstrappers
      rolearn: arn:aws:iam::111122223333:role/build-nodes
      username: "system:node:{{SessionName}}"
    - groups:
        - system:masters
      rolearn: arn:aws:iam::111122223333:role/platform
      username: platform
