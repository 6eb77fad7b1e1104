version: v2
lint:
  use: [STANDARD]
  # Names that the protocol has promised, or that match TensorFlow's.
  ignore_only:
    ENUM_VALUE_PREFIX: [tensord/v1/tensor.proto]
    ENUM_ZERO_VALUE_SUFFIX: [tensord/v1/tensor.proto]
    RPC_REQUEST_RESPONSE_UNIQUE: [tensord/v1/compute.proto]
    RPC_RESPONSE_STANDARD_NAME: [tensord/v1/compute.proto]
    SERVICE_SUFFIX: [tensord/v1/compute.proto]
# Checked against baseline.binpb. After adding to the protocol, renew that with
#   buf build proto --exclude-source-info -o proto/baseline.binpb
breaking:
  use: [FILE]
