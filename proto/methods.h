// The names that calls go by.

#pragma once

namespace tensord {

inline constexpr char kComputeService[] = "tensord.v1.Compute";

inline constexpr char kExecuteMethod[] = "/tensord.v1.Compute/Execute";
inline constexpr char kExecuteGraphMethod[] = "/tensord.v1.Compute/ExecuteGraph";
inline constexpr char kSessionMethod[] = "/tensord.v1.Compute/Session";
inline constexpr char kListKernelsMethod[] = "/tensord.v1.Compute/ListKernels";
inline constexpr char kListModelsMethod[] = "/tensord.v1.Compute/ListModels";
inline constexpr char kProfileModelMethod[] = "/tensord.v1.Compute/ProfileModel";
inline constexpr char kGetServerInfoMethod[] = "/tensord.v1.Compute/GetServerInfo";

inline constexpr char kAuthorizationHeader[] = "authorization";
inline constexpr char kRequestBytesHeader[] = "tensord-request-bytes";
inline constexpr char kModelDigestHeader[] = "tensord-model-digest";

}  // namespace tensord
