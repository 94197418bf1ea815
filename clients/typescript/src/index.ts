export type { Amount, Amounts } from "./amounts.js";
export type { AcquireOptions, Also, CheckOptions, RecordOptions, SettleOptions } from "./decisions.js";
export { Refused, Unavailable, WeirError } from "./errors.js";
export type { Lease, LeaseOptions } from "./lease.js";
export type { WeirOptions } from "./settings.js";
export type { CredentialProvider, Credentials } from "./signing.js";
export type * from "./types.js";
export { type BlockOptions, type EntitiesQuery, type TopUpOptions, type UsageQuery, Weir } from "./weir.js";
