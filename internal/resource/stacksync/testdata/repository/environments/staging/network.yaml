template-file-path: stacks/network.yaml
parameters:
  Cidr: 10.1.0.0/16
  Domain: staging.internal
tags:
  environment: staging
