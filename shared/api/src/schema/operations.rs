//! What each route takes and gives. A new route needs an arm here.

use schemars::{SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};
use weir_rules::{Document, Entity};

use super::operation::Operation;
use super::responses::RATE_LIMIT_HEADERS;
use crate::{
    AcquireBody, Alert, AlertsQuery, AuditEntry, AuditQuery, BalancesQuery, BalancesReply,
    BlockBody, BucketQuery, BucketReply, DecisionReply, EditEntityReply, EntitiesQuery,
    EntityQuery, EntityRow, GetPolicyQuery, HealthReply, MeAcquireBody, NamespaceRow, Page,
    PageQuery, PutPolicyQuery, PutPolicyReply, RefusalsPage, RefusalsQuery, ReleaseBody, RenewBody,
    RenewReply, ResetBody, ResetReply, RotateKeyQuery, RotateKeyReply, Route, SettleBody,
    SettleReply, TopUpBody, TopUpReply, UnblockReply, UsagePage, UsageQuery,
};

pub(super) fn describe(route: Route, generator: &mut SchemaGenerator) -> Value {
    let common_errors: &[u16] = match route {
        Route::Health | Route::OpenApi => &[400, 413],
        Route::Namespaces => &[400, 413, 500, 503],
        _ => &[400, 404, 413, 500, 503],
    };
    own_parts(route, Operation::new(generator).errors(common_errors)).finish()
}

fn own_parts(route: Route, operation: Operation) -> Operation {
    let request = json!({"entity": "key-1", "resource": "chat", "consume": {"tokens": 500}});
    let entity = json!({"id": "key-1"});
    let page = json!({"limit": 50});
    match route {
        Route::Acquire => admitted(operation)
            .named("acquire", "Charge a request, or refuse it")
            .idempotent()
            .body::<AcquireBody>(request),
        Route::Check => operation
            .named("check", "Say what acquire would, and charge nothing")
            .body::<AcquireBody>(request)
            .reply::<DecisionReply>(200, "The decision, allowed or not.")
            .errors(&[402, 403, 422]),
        Route::Settle => settled(operation)
            .named("settle", "Correct a lease to the true totals")
            .body::<SettleBody>(json!({"lease": "opaque", "consumed": {"tokens": 730}}))
            .errors(&[410]),
        Route::Release => settled(operation)
            .named("release", "Give a lease's charge back")
            .body::<ReleaseBody>(json!({"lease": "opaque"}))
            .errors(&[410]),
        Route::Renew => operation
            .named("renew", "Start a lease's holds and its own time afresh")
            .body::<RenewBody>(json!({"lease": "opaque"}))
            .reply::<RenewReply>(200, "Renewed.")
            .reply_example(json!({"lease": "opaque", "lease_expires_at": "2027-03-01T11:00:00.000Z"}))
            .errors(&[409, 410]),
        Route::Record => settled(operation)
            .named("record", "Charge for work already done, whatever the balance")
            .idempotent()
            .body::<AcquireBody>(request)
            .errors(&[422]),
        Route::MeAcquire => admitted(operation)
            .named("acquireAsEndUser", "Charge one request to the calling end user")
            .body::<MeAcquireBody>(json!({"resource": "chat"}))
            .for_end_users(),
        Route::MeCheck => operation
            .named("checkAsEndUser", "Say what the calling end user has left, and charge nothing")
            .body::<MeAcquireBody>(json!({"resource": "chat"}))
            .reply::<DecisionReply>(200, "The decision, allowed or not.")
            .errors(&[403, 422])
            .for_end_users(),
        Route::PutPolicy => operation
            .named("putPolicy", "Apply a policy")
            .query::<PutPolicyQuery>(json!({}))
            .header(
                "If-Match",
                "Applies only at this revision, as ETag gave it.",
                json!({"type": "string"}),
            )
            .document::<Document>(json!({
                "limits": {"rpm": {"rate": "60/min"}},
                "resources": {
                    "chat": {"public": true, "limits": {"tpm": {"unit": "tokens", "rate": "50000/min"}}},
                },
            }))
            .reply::<PutPolicyReply>(200, "The changes.")
            .reply_headers(&["ETag"])
            .reply_example(json!({
                "revision": 2,
                "dry_run": false,
                "change_count": 1,
                "overwrite_count": 0,
                "warnings": [],
                "changes": [{"path": "limits.rpm", "from": {"rate": "60/min"}, "to": {"rate": "100/min"}}],
            }))
            .errors(&[412]),
        Route::GetPolicy => operation
            .named("getPolicy", "Give the policy")
            .query::<GetPolicyQuery>(json!({"revision": 1}))
            .reply::<Document>(200, "The document.")
            .reply_headers(&["ETag"]),
        Route::Usage => operation
            .named("usage", "Give what was charged, oldest first")
            .query::<UsageQuery>(json!({"entity": "key-1", "window": "day", "limit": 50}))
            .reply::<UsagePage>(200, "A page."),
        Route::Bucket => operation
            .named("bucket", "Show one bucket's rules and shards")
            .query::<BucketQuery>(json!({"entity": "key-1", "resource": "chat"}))
            .reply::<BucketReply>(200, "The bucket, read afresh."),
        Route::Balances => operation
            .named("balances", "Give what an entity has left, on all its resources")
            .query::<BalancesQuery>(json!({"entity": "key-1"}))
            .reply::<BalancesReply>(200, "The limits, read afresh."),
        Route::GetEntity => operation
            .named("getEntity", "Give an entity's record")
            .query::<EntityQuery>(entity)
            .reply::<Entity>(200, "The record.")
.reply_headers(&["ETag"]),
        Route::PutEntity => edited(operation)
            .named("putEntity", "Create or replace an entity's record")
            .query::<EntityQuery>(entity)
            .document::<Entity>(json!({"name": "Chatbot", "limits": {"rpm": {"rate": "600/min"}}}))
            .reply_headers(&["ETag"]),
        Route::PatchEntity => edited(operation)
            .named("patchEntity", "Change part of an entity's record, or create it")
            .query::<EntityQuery>(entity)
            .body_of_type(
                "application/merge-patch+json",
                json_schema!({
                    "type": "object",
                    "description": "RFC 7396: `null` removes a key. The result must be an entity record.",
                    "additionalProperties": true,
                }),
                json!({"metadata": {"crm": "42"}}),
            )
            .reply_headers(&["ETag"]),
        Route::DeleteEntity => edited(operation)
            .named("deleteEntity", "Remove an entity's record")
            .query::<EntityQuery>(entity)
            .errors(&[409]),
        Route::Entities => operation
            .named("entities", "List entity records, by id")
            .query::<EntitiesQuery>(page)
            .reply::<Page<EntityRow>>(200, "A page."),
        Route::Block => operation
            .named("block", "Refuse requests, whatever the policy says")
            .body::<BlockBody>(json!({"entity": "key-2", "until": "2099-01-01T00:00:00Z", "reason": "flooding"}))
            .reply::<BlockBody>(200, "The block."),
        Route::Unblock => operation
            .named("unblock", "Lift the block on exactly this entity and resource")
            .body::<BlockBody>(json!({"entity": "key-2"}))
            .reply::<UnblockReply>(200, "Whether there was one."),
        Route::Blocks => operation
            .named("blocks", "List the blocks in force")
            .query::<PageQuery>(page)
            .reply::<Page<BlockBody>>(200, "A page."),
        Route::Reset => operation
            .named("reset", "Fill a bucket's limits, drop their top-ups, close their sessions and lift their locks")
            .body::<ResetBody>(json!({"entity": "key-1", "resource": "chat", "limits": ["tpm"]}))
            .reply::<ResetReply>(200, "The bucket.")
            .errors(&[409]),
        Route::TopUp => operation
            .named("topUp", "Add to a quota or a rate limit, or give or take back credit")
            .idempotent()
            .body::<TopUpBody>(json!({"entity": "key-1", "resource": "chat", "limit": "tpm", "amount": 1000}))
            .reply::<TopUpReply>(200, "What was added, and the balance.")
            .errors(&[409, 422]),
        Route::Audit => operation
            .named("audit", "List changes, newest first")
            .query::<AuditQuery>(page)
            .reply::<Page<AuditEntry>>(200, "A page."),
        Route::Refusals => operation
            .named("refusals", "Count what each limit refused, most first")
            .query::<RefusalsQuery>(page)
            .reply::<RefusalsPage>(200, "A page."),
        Route::Alerts => operation
            .named("alerts", "List the thresholds that were crossed, newest first")
            .query::<AlertsQuery>(page)
            .reply::<Page<Alert>>(200, "A page."),
        Route::RotateKey => operation
            .named("rotateKey", "Change the key that signs leases")
            .query::<RotateKeyQuery>(json!({}))
            .reply::<RotateKeyReply>(200, "The new key's number.")
            .reply_example(json!({"key": 2})),
        Route::Namespaces => operation
            .named("namespaces", "List the namespaces that have a policy, by name")
            .query::<PageQuery>(page)
            .reply::<Page<NamespaceRow>>(200, "A page, of at most 100."),
        Route::Health => operation
            .named("health", "Answer without calling the table")
            .reply::<HealthReply>(200, "The server runs."),
        Route::OpenApi => operation
            .named("openApi", "Give this description")
            .reply::<Map<String, Value>>(200, "An OpenAPI 3.1 document."),
    }
}

fn admitted(operation: Operation) -> Operation {
    operation
        .reply::<DecisionReply>(201, "Charged.")
        .reply_headers(RATE_LIMIT_HEADERS)
        .reply_example(json!({
            "allowed": true,
            "retry_after_ms": 0,
            "checked_at": "2027-03-01T10:00:00.000Z",
            "policy_revision": 7,
            "limits": [{
                "entity": "key-1", "resource": "chat", "name": "tpm", "source": "resource", "unit": "tokens",
                "capacity": 50000, "requested": 500, "remaining": 49500, "exceeded": false, "retry_after_ms": 0,
            }],
        }))
        .errors(&[402, 403, 409, 422, 429])
}

fn settled(operation: Operation) -> Operation {
    operation
        .reply::<SettleReply>(200, "Booked, now or by an earlier call.")
        .reply_example(json!({"replayed": false}))
        .errors(&[409])
}

fn edited(operation: Operation) -> Operation {
    operation
        .header(
            "If-Match",
            "Changes the record only while it has this ETag. `*` stands for any record.",
            json!({"type": "string"}),
        )
        .header(
            "If-None-Match",
            "With `*`, goes ahead only if the entity has no record.",
            json!({"type": "string"}),
        )
        .errors(&[412])
        .reply::<EditEntityReply>(200, "What changed in the record.")
        .reply_example(json!({
            "id": "key-1",
            "change_count": 1,
            "changes": [{"path": "name", "to": "Chatbot"}],
        }))
}
