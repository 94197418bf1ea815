//! `weir policy rollback`.

use weir_api::{ApiRequest, EntityQuery, ErrorCode, PutPolicyReply, Route};
use weir_control::{PolicyServer, Restored, RollbackPlanner};
use weir_rules::{Document, Entity, Id};

use super::apply::{ApplyArgs, Plan, Restoring, compare};
use super::remote::{self, Upload};
use crate::client::Client;
use crate::exit::Failure;

struct Server<'a> {
    client: &'a Client,
    args: ApplyArgs,
}

pub async fn run(
    client: &Client,
    revision: Option<u64>,
    args: ApplyArgs,
    dry_run: bool,
) -> Result<(), Failure> {
    let server = Server { client, args };
    let mut planner = RollbackPlanner::new(&server, revision).await?;
    let revision = planner.revision();
    loop {
        let (Restored { document, spared }, reply) = planner.plan().await?;
        let bytes = serde_json::to_vec(&document)?;
        let plan = Plan {
            upload: server.upload(&document, &bytes),
            reply,
            restoring: Some(Restoring { revision, spared }),
        };
        if plan.carry_out(dry_run).await? {
            return Ok(());
        }
    }
}

impl Server<'_> {
    fn upload<'a>(&'a self, document: &'a Document, bytes: &'a [u8]) -> Upload<'a> {
        Upload {
            client: self.client,
            document,
            bytes,
            prune: self.args.prune,
        }
    }
}

impl PolicyServer for Server<'_> {
    type Error = Failure;

    async fn policy(&self, revision: Option<u64>) -> Result<(u64, Document), Failure> {
        remote::fetch(self.client, revision).await
    }

    async fn record(&self, id: &Id) -> Result<Option<Entity>, Failure> {
        let request = ApiRequest::new(Route::GetEntity).query(&EntityQuery { id: id.clone() })?;
        let reply = self.client.send(request).await?;
        if reply.has_code(ErrorCode::NotFound) {
            return Ok(None);
        }
        reply.success()?.parse().map(Some)
    }

    async fn dry_run(
        &self,
        document: &Document,
        restored: u64,
        current: u64,
    ) -> Result<PutPolicyReply, Failure> {
        let bytes = serde_json::to_vec(document)?;
        let if_revision = self.args.if_revision.or(Some(current));
        compare(self.upload(document, &bytes), if_revision, Some(restored)).await
    }
}
