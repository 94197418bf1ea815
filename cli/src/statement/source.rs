//! The API calls behind a statement.

use futures_util::future::BoxFuture;
use weir_api::ApiRequest;
use weir_statement::Source;

use crate::client::Client;
use crate::exit::Failure;
use crate::output::progress;

pub struct ApiSource<'a> {
    client: &'a Client,
    progress: indicatif::ProgressBar,
}

impl<'a> ApiSource<'a> {
    pub fn new(client: &'a Client) -> Self {
        let progress = progress::rows();
        Self { client, progress }
    }
}

impl Source for ApiSource<'_> {
    fn get(&self, request: ApiRequest) -> BoxFuture<'_, Result<Vec<u8>, Failure>> {
        Box::pin(async move { Ok(self.client.fetch(request).await?.bytes().into()) })
    }

    fn count_row(&self) {
        self.progress.inc(1);
    }
}
