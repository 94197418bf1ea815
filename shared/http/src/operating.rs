//! The routes that change or list entities, blocks and buckets, and the audit trail.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::Serialize;
use serde_json::json;
use weir_control::{ACTIONS, Changes, Control, EntityEdit};
use weir_rules::{Block, BucketId, Entity, Id, Invalid, MAX_LIMITS};
use weir_store::{Page, Paging, Store};

use crate::body::{self, Field, Object};
use crate::reply::{self, Outcome};
use crate::{Call, query::Query};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

pub(crate) async fn get_entity(control: &Control, call: &Call) -> Outcome {
    reply::json(
        200,
        &control
            .entity(
                &call.namespace()?,
                &Query::read(&call.query, &["id"])?.required("id")?,
            )
            .await?,
    )
}

pub(crate) async fn edit_entity(control: &Control, call: &Call, edit: EntityEdit<'_>) -> Outcome {
    #[derive(Serialize)]
    struct Reply {
        id: Id,
        #[serde(flatten)]
        changes: Changes,
    }
    let id: Id = Query::read(&call.query, &["id"])?.required("id")?;
    let changes = control.edit_entity(&call.namespace()?, &id, edit).await?;
    reply::json(200, &Reply { id, changes })
}

pub(crate) async fn entities(control: &Control, call: &Call) -> Outcome {
    #[derive(Serialize)]
    struct Row {
        id: Id,
        #[serde(flatten)]
        record: Entity,
    }
    let query = Query::read(&call.query, &["parent", "limit", "cursor"])?;
    let (parent, place) = (query.get("parent")?, Place::read(&query)?);
    let Page { items, next } = control
        .entities(&call.namespace()?, parent.as_ref(), place.paging())
        .await?;
    page(Page {
        items: items
            .into_iter()
            .map(|(id, record)| Row { id, record })
            .collect(),
        next,
    })
}

pub(crate) async fn block(control: &Control, call: &Call) -> Outcome {
    let block = read_block(call)?;
    control.block(&call.namespace()?, &block).await?;
    reply::json(200, &block)
}

pub(crate) async fn unblock(control: &Control, call: &Call) -> Outcome {
    reply::json(
        200,
        &json!({"removed": control.unblock(&call.namespace()?, &read_block(call)?).await?}),
    )
}

pub(crate) async fn blocks(control: &Control, call: &Call) -> Outcome {
    let place = Place::read(&Query::read(&call.query, &["limit", "cursor"])?)?;
    page(control.blocks(&call.namespace()?, place.paging()).await?)
}

pub(crate) async fn reset(control: &Control, call: &Call) -> Outcome {
    let body = read_body(call, &["entity", "resource", "limits"])?;
    let names = |limits: Field| {
        limits
            .list(MAX_LIMITS)?
            .into_iter()
            .map(Field::text)
            .collect()
    };
    let bucket = bucket(call, &body)?;
    control
        .reset(&bucket, body.optional("limits").map(names).transpose()?)
        .await?;
    reply::json(
        200,
        &json!({"entity": bucket.entity, "resource": bucket.resource}),
    )
}

pub(crate) async fn top_up(control: &Control, call: &Call) -> Outcome {
    let body = read_body(call, &["entity", "resource", "limit", "amount"])?;
    let (bucket, limit, amount) = (
        bucket(call, &body)?,
        body.required("limit")?.text()?,
        body.required("amount")?.amount()?,
    );
    let settled = control
        .top_up(&bucket, limit, amount, call.idempotency_key()?)
        .await?;
    reply::json(
        200,
        &json!({"entity": bucket.entity, "resource": bucket.resource, "replayed": settled.replayed}),
    )
}

pub(crate) async fn audit(store: &Store, call: &Call) -> Outcome {
    let query = Query::read(&call.query, &["entity", "action", "limit", "cursor"])?;
    let (entity, action, place) = (
        query.get("entity")?,
        query.get::<String>("action")?,
        Place::read(&query)?,
    );
    if let Some(action) = action.as_deref().filter(|action| !ACTIONS.contains(action)) {
        return Err(Invalid::value(
            action,
            format_args!("is not an action: use {}", ACTIONS.join(", ")),
        )
        .into());
    }
    let mut trail = store
        .audit_trail(&call.namespace()?, entity.as_ref(), place.paging())
        .await?;
    trail
        .items
        .retain(|entry| action.as_ref().is_none_or(|action| *action == entry.action));
    page(trail)
}

fn read_body<'a>(call: &'a Call, known: &[&str]) -> Result<Object<'a>, Invalid> {
    Query::read(&call.query, &[])?;
    body::read(&call.body, known)
}

fn read_block(call: &Call) -> Result<Block, Invalid> {
    let body = read_body(call, &["entity", "resource", "until", "reason"])?;
    Ok(Block {
        entity: body.optional("entity").map(Field::text).transpose()?,
        resource: body.optional("resource").map(Field::text).transpose()?,
        until: body.optional("until").map(Field::text).transpose()?,
        reason: body
            .optional("reason")
            .map(|reason| reason.string())
            .transpose()?,
    })
}

fn bucket(call: &Call, body: &Object) -> Result<BucketId, Invalid> {
    let resource = body
        .optional("resource")
        .map_or(Ok(Id::default_resource()), Field::text)?;
    Ok(BucketId {
        namespace: call.namespace()?,
        entity: body.required("entity")?.text()?,
        resource,
    })
}

/// Where a list goes on. A cursor holds only a sort key, so it cannot lead out of the path's namespace.
struct Place {
    after: Option<String>,
    limit: usize,
}

impl Place {
    fn read(query: &Query) -> Result<Self, Invalid> {
        let decode = |cursor: String| {
            let text = URL_SAFE_NO_PAD
                .decode(&cursor)
                .ok()
                .and_then(|bytes| String::from_utf8(bytes).ok());
            let key = text
                .and_then(|text| Some(text.strip_prefix("1:")?.to_owned()))
                .filter(|key| (1..=1024).contains(&key.len()));
            key.ok_or_else(|| {
                Invalid::value(
                    &cursor,
                    "is not a cursor: pass the last page's `next` as it came",
                )
            })
        };
        match query.number("limit")?.unwrap_or(DEFAULT_LIMIT) {
            0 => Err(Invalid("limit: must be at least 1".into())),
            limit => Ok(Self {
                after: query.get("cursor")?.map(decode).transpose()?,
                limit: limit.min(MAX_LIMIT),
            }),
        }
    }

    fn paging(&self) -> Paging<'_> {
        Paging {
            after: self.after.as_deref(),
            limit: self.limit,
        }
    }
}

fn page(page: Page<impl Serialize>) -> Outcome {
    reply::json(
        200,
        &json!({"items": page.items, "next": page.next.map(|key| URL_SAFE_NO_PAD.encode(format!("1:{key}")))}),
    )
}

/// Fuzz target. The bytes are tried as a list's query string, and as the text in its cursor.
#[cfg(fuzzing)]
pub fn fuzz_list_cursor(bytes: &[u8]) -> Option<()> {
    let read = |query: &str| Place::read(&Query::read(query, &["limit", "cursor"]).ok()?).ok();
    assert!(
        read(&String::from_utf8_lossy(bytes))
            .is_none_or(|place| (1..=MAX_LIMIT).contains(&place.limit))
    );
    let key = read(&format!("cursor={}", URL_SAFE_NO_PAD.encode(bytes)))?
        .after
        .unwrap();
    assert_eq!(format!("1:{key}").as_bytes(), bytes);
    Some(())
}
