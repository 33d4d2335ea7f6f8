template-file-path: ./stacks/app.yaml
parameters:
  Account: 0123
  Version: 1.10
  Public: no
  Zones: a,b
  Owner: Zoë
tags:
  cost-center: 007
