// The service's replies, as openapi.json describes them. Times are RFC 3339. Only the type checker reads this file.

export interface Me {
  name: string;
  role: string;
  tiers: string[];
  rules: string[];
  has_store: boolean;
}

export interface Plan {
  tier: string;
  account?: string;
  billing_start?: string;
}

export interface ListedClient extends Partial<Plan> {
  id: string;
  overrides?: string[];
  block?: { until?: string; reason?: string };
}

export interface ClientPage {
  clients: ListedClient[];
  next?: string;
  total: number;
}

export interface ImportSummary {
  imported: number;
  changed: number;
  skipped?: number;
}

export interface Override {
  limits: string[];
  until?: string;
  source?: "service" | "file";
}

export interface Block {
  id: string;
  until?: string;
  reason?: string;
  by?: string;
  at?: string;
}

export interface Warned {
  warnings?: string[];
}

export interface ClientDetails extends Warned {
  id: string;
  kind: "client" | "address" | "network" | "account";
  etag: string;
  entry?: Plan;
  tier?: string;
  tier_source?: "service" | "file" | "network" | "default";
  account?: string;
  account_members?: number;
  billing_start?: string;
  overrides?: Record<string, Override>;
  blocks?: Block[];
}

export interface LimitUsage {
  rule: string;
  policy: string;
  limit: number;
  remaining: number;
  reset: number;
  overridden?: boolean;
  shadow?: boolean;
  shared_by?: "account" | "everyone";
  banned_until?: string;
}

export interface SkippedRule {
  rule: string;
  cause: string;
}

export interface Usage {
  limits: LimitUsage[];
  not_shown?: SkippedRule[];
}

export interface ResetResult {
  reset: number;
  unbanned: number;
  not_reset?: SkippedRule[];
}

export interface Counts {
  allowed: number;
  denied: number;
  shadow_denied: number;
  blocked: number;
  failed: number;
}

/** What is missing from the history. */
export interface HistoryGaps {
  unattributed_denials?: number;
  fault?: string;
}

export interface Traffic extends HistoryGaps {
  from: string;
  to: string;
  step: number;
  points: (Counts & { time: string })[];
  totals: Counts;
  rules: (Omit<Counts, "blocked"> & { rule: string })[];
  busiest: { client: string; requests: number; denied: number }[];
  most_denied: { client: string; denied: number; blocked: number; requests: number }[];
  most_shadow_denied: { client: string; shadow_denied: number }[];
  nearly_exhausted: { client: string; rule: string; limit: number; remaining: number; time: string }[];
}

export interface Denial {
  time: string;
  client: string;
  rule?: string;
  policy?: string;
  outcome: "denied" | "banned" | "blocked" | "forbidden" | "refused" | "shadow_denied";
  count: number;
}

export interface Denials extends HistoryGaps {
  from: string;
  step: number;
  is_truncated: boolean;
  denials: Denial[];
}

export interface Gateway {
  name?: string;
  address?: string;
  release?: string;
  last_seen: string;
  last_report?: string;
  version?: number;
  fault?: string;
  is_current: boolean;
  is_stale: boolean;
  applies_blocks: boolean;
}

export interface Gateways {
  version: number;
  gateways: Gateway[];
}

export interface AuditEntry {
  id: number;
  time: string;
  user: string;
  action: string;
  client?: string;
  rule?: string;
  from?: object;
  to?: object;
}

export interface AuditPage {
  entries: AuditEntry[];
  next?: number;
}

/** The text of a version, with the number from its ETag. */
export interface RulesFile {
  version: number;
  text: string;
}

export interface Version {
  version: number;
  created_at: string;
  restored_from: number | null;
}

export interface DryRun {
  version: number;
  refusals: string[];
}

export interface CountedRule {
  name: string;
  shadow: boolean;
  override: boolean;
  limits: string[];
  cost: number;
}

export interface Explanation extends Warned {
  address: string | null;
  client: string | null;
  tier: string;
  token_error: string | null;
  exempt: boolean;
  refusal: { status: number; reason: string } | null;
  unlimited: { name: string; override: boolean }[];
  keys: { key: string; rules: CountedRule[] }[];
}

export interface NodeUp {
  address: string;
  phase: string | null;
  keys: number;
  used_memory: number;
  maxmemory: number;
  connected_clients: number;
  uptime_in_seconds: number;
  evicted_keys: number;
  node_ready: number | null;
  follower_lag_ms: number | null;
}

export interface NodeDown {
  address: string;
  error: string;
}

export interface Store {
  nodes: (NodeUp | NodeDown)[];
  hottest: { key: string; encoded_key: string; per_second: number }[];
}

export interface StoredKey {
  ban_ms: number;
  strikes: number;
  counters: { name: string; algo: string; window_ms: number; used: number; reset_ms: number }[];
}
