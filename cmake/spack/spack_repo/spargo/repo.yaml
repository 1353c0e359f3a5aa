repo:
  namespace: spargo
  api: v2.0
