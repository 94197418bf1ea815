//! The routes of the admin function.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use http::header::{ETAG, IF_MATCH};
use http::{HeaderMap, Response};
use serde::Serialize;
use serde_json::json;
use weir_aggregation::UsageQuery;
use weir_control::{Applied, Apply, Control, EntityEdit, Error};
use weir_limiter::Limiter;
use weir_rules::Namespace;

use crate::reply::{self, Outcome, Problem, WithHeader};
use crate::{Call, Route, operating, query::Query};

#[derive(Clone)]
pub struct Administering {
    limiter: Arc<Limiter>,
    control: Control,
}

impl Administering {
    pub fn new(limiter: Arc<Limiter>) -> Self {
        Self {
            control: Control::new(limiter.store().clone(), limiter.clone()),
            limiter,
        }
    }

    pub fn handle<'a>(&'a self, call: Call) -> BoxFuture<'a, Response<String>> {
        Box::pin(async move {
            let outcome =
                tokio::time::timeout(deadline(call.route), Box::pin(self.route(&call))).await;
            outcome
                .unwrap_or_else(|_| Err(too_slow(call.route)))
                .unwrap_or_else(|problem| problem.answering(&call))
        })
    }

    async fn route(&self, call: &Call) -> Outcome {
        call.check_size()?;
        let control = &self.control(call);
        match call.route {
            Route::GetEntity => operating::get_entity(control, call).await,
            Route::PutEntity => {
                operating::edit_entity(control, call, EntityEdit::Put(&call.body)).await
            }
            Route::PatchEntity => {
                let patch = crate::without_byte_order_mark(&call.body)?;
                operating::edit_entity(control, call, EntityEdit::Patch(patch)).await
            }
            Route::DeleteEntity => operating::edit_entity(control, call, EntityEdit::Delete).await,
            Route::Entities => operating::entities(control, call).await,
            Route::Block => operating::block(control, call).await,
            Route::Unblock => operating::unblock(control, call).await,
            Route::Blocks => operating::blocks(control, call).await,
            Route::Reset => operating::reset(control, call).await,
            Route::TopUp => operating::top_up(control, call).await,
            Route::Audit => operating::audit(self.limiter.store(), call).await,
            Route::PutPolicy => self.put_policy(call).await,
            Route::GetPolicy => self.get_policy(call).await,
            Route::Bucket => crate::bucket::get(&self.limiter, call).await,
            Route::RotateKey => self.rotate_key(call).await,
            Route::Usage => self.usage(call).await,
            Route::OpenApi => crate::openapi::get(call),
            Route::Health => {
                Query::read(&call.query, &[])?;
                reply::json(
                    200,
                    &json!({"status": "ok", "version": env!("CARGO_PKG_VERSION")}),
                )
            }
            other => Err(Problem::wrong_function(other)),
        }
    }

    async fn put_policy(&self, call: &Call) -> Outcome {
        #[derive(Serialize)]
        struct Reply {
            dry_run: bool,
            #[serde(flatten)]
            applied: Applied,
        }
        let (namespace, query) = (
            call.namespace()?,
            Query::read(&call.query, &["dry_run", "prune"])?,
        );
        let (dry_run, prune) = (query.flag("dry_run")?, query.flag("prune")?);
        let document = weir_document::read(&call.body).map_err(Error::from)?;
        let if_revision = self.if_match(&namespace, &call.headers).await?;
        let applied = self
            .control(call)
            .apply(
                &namespace,
                document,
                Apply {
                    dry_run,
                    prune,
                    if_revision,
                },
            )
            .await;
        let applied = applied.map_err(|error| match error {
            Error::InvalidPolicy(mistakes) => weir_document::locate(&call.body, mistakes).into(),
            other => other,
        })?;
        let tag = etag(applied.revision);
        Ok(reply::json(200, &Reply { applied, dry_run })?.with(ETAG, tag))
    }

    async fn get_policy(&self, call: &Call) -> Outcome {
        let namespace = call.namespace()?;
        let wanted = Query::read(&call.query, &["revision"])?.number("revision")?;
        let Some((revision, document)) = self.control.policy(&namespace, wanted).await? else {
            let missing = wanted.map_or("policy".into(), |revision| format!("revision {revision}"));
            return Err(Problem::new(
                404,
                "no-policy",
                format_args!("namespace {namespace:?} has no {missing}"),
            ));
        };
        Ok(reply::json(200, &document)?.with(ETAG, etag(revision)))
    }

    fn control(&self, call: &Call) -> Control {
        call.caller.principal.as_ref().map_or_else(
            || self.control.clone(),
            |principal| self.control.acting_as(principal),
        )
    }

    async fn rotate_key(&self, call: &Call) -> Outcome {
        let revoke = Query::read(&call.query, &["revoke"])?.flag("revoke")?;
        reply::json(
            200,
            &json!({"key": self.control(call).rotate_key(&call.namespace()?, revoke).await?}),
        )
    }

    async fn usage(&self, call: &Call) -> Outcome {
        let query = Query::read(
            &call.query,
            &[
                "entity", "resource", "window", "from", "to", "limit", "cursor",
            ],
        )?;
        let query = UsageQuery {
            entity: query.get("entity")?,
            resource: query.get("resource")?,
            window: query.get("window")?.unwrap_or_default(),
            from: query.get("from")?,
            to: query.get("to")?,
            limit: query.number("limit")?,
            cursor: query.get("cursor")?,
        };
        reply::json(
            200,
            &weir_aggregation::usage(
                self.limiter.store(),
                &call.namespace()?,
                &query,
                self.limiter.now(),
            )
            .await?,
        )
    }

    /// The revision that `If-Match` requires. `apply` checks it again as it writes.
    async fn if_match(
        &self,
        namespace: &Namespace,
        headers: &HeaderMap,
    ) -> Result<Option<u64>, Problem> {
        if !headers.contains_key(IF_MATCH) {
            return Ok(None);
        }
        let values = headers
            .get_all(IF_MATCH)
            .iter()
            .map(|value| value.to_str().unwrap_or_default());
        let tags: Vec<_> = values
            .flat_map(|value| value.split(','))
            .map(str::trim)
            .collect();
        // Shells drop the quotes, and proxies that compress add the `W/`.
        let revision_of = |tag: &str| {
            tag.trim_start_matches("W/")
                .trim_matches('"')
                .parse::<u64>()
                .ok()
        };
        if let [tag] = tags[..]
            && let Some(revision) = revision_of(tag)
        {
            return Ok(Some(revision));
        }
        match self.control.policy(namespace, None).await? {
            Some((current, _))
                if tags
                    .iter()
                    .any(|&tag| tag == "*" || revision_of(tag) == Some(current)) =>
            {
                Ok(Some(current))
            }
            other => Err(Error::RevisionMismatch {
                current: other.map_or(0, |(current, _)| current),
            }
            .into()),
        }
    }
}

/// Each is short of the function's 29 s, so that the caller hears the cause from Weir and not from the gateway.
fn deadline(route: Route) -> Duration {
    Duration::from_secs(match route {
        Route::PutPolicy => 27,
        Route::Usage => 10,
        _ => 4,
    })
}

fn too_slow(route: Route) -> Problem {
    let advice = match route {
        Route::PutPolicy => {
            "; the policy may be partly applied, and applying it again finishes the rest"
        }
        _ if route.method() == "GET" => "",
        _ => "; the change may have been made",
    };
    Problem::new(
        503,
        "unavailable",
        format_args!(
            "DynamoDB did not finish within {:?}{advice}",
            deadline(route)
        ),
    )
}

fn etag(revision: u64) -> String {
    format!("\"{revision}\"")
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::InvalidPolicy(mistakes) => Self::new(400, "invalid-policy", &mistakes)
                .with_members(json!({ "mistakes": mistakes })),
            Error::RevisionMismatch { current } => Self::new(412, "revision-mismatch", error)
                .with_members(json!({ "revision": current })),
            Error::NoEntity(_) => Self::new(404, "not-found", error),
            Error::HasChildren { .. } => Self::new(409, "has-children", error),
            Error::Limiter(error) => error.into(),
        }
    }
}
