template-file-path: stacks/network.yaml
parameters:
  Cidr: 10.2.0.0/16
  Domain: production.internal
tags:
  environment: production
