//! Applies a form once, however often it is sent.
//!
//! A form's id is this process's mark and a serial number. The answer to each form that applied is kept, and given
//! again. When the oldest is dropped to make room, every id up to its number expires, so none can apply twice.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use http::Response;
use tokio::sync::OnceCell;

use crate::failure::{Failure, Outcome};

const MAX_FORMS: usize = 2000;
const MAX_BYTES: usize = 16 << 20;

pub struct Forms {
    mark: String,
    issued: AtomicU64,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    answers: BTreeMap<u64, Arc<OnceCell<Applied>>>,
    /// The forms up to this number have expired.
    expired: u64,
}

/// What a form that applied was answered with, and what the next page says of it.
pub struct Applied {
    pub response: Response<String>,
    pub notice: Option<String>,
}

impl Forms {
    /// `mark` is random, so that a form of an earlier process is told apart.
    pub fn new(mark: String) -> Self {
        Self {
            mark,
            issued: AtomicU64::new(0),
            kept: Mutex::default(),
        }
    }

    pub fn issue(&self) -> String {
        let number = self.issued.fetch_add(1, Ordering::Relaxed) + 1;
        format!("{}-{number}", self.mark)
    }

    /// Runs `apply` unless the form has applied. A copy that comes meanwhile waits. After a failure it may be sent again.
    pub async fn once(
        &self,
        id: &str,
        apply: impl Future<Output = Result<Applied, Failure>>,
    ) -> Outcome {
        let answer = self.place_of(id).ok_or_else(|| {
            Failure::invalid(
                "This form is too old, or the console has restarted, so it was not applied now. \
                 If you sent it before, check whether that applied before you send it again.",
            )
        })?;
        let applied = answer.get_or_try_init(|| apply).await?;
        Ok(applied.response.clone())
    }

    pub fn notice(&self, id: &str) -> Option<String> {
        let number = self.number(id)?;
        self.kept().answers.get(&number)?.get()?.notice.clone()
    }

    fn number(&self, id: &str) -> Option<u64> {
        let number = id.strip_prefix(&self.mark)?.strip_prefix('-')?;
        let issued = self.issued.load(Ordering::Relaxed);
        number.parse().ok().filter(|number| *number <= issued)
    }

    fn place_of(&self, id: &str) -> Option<Arc<OnceCell<Applied>>> {
        let number = self.number(id)?;
        let mut kept = self.kept();
        if number <= kept.expired {
            return None;
        }
        let answer = kept.answers.entry(number).or_default().clone();
        while (kept.answers.len() > MAX_FORMS || kept.bytes() > MAX_BYTES)
            && let Some((oldest, _)) = kept.answers.pop_first()
        {
            kept.expired = oldest;
        }
        Some(answer)
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Kept {
    fn bytes(&self) -> usize {
        let applied = self.answers.values().filter_map(|answer| answer.get());
        applied.map(|applied| applied.response.body().len()).sum()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    /// Sends a form that adds one to `count`, and is answered with the sum and then `padding` spaces.
    async fn send(forms: &Forms, id: &str, count: &AtomicU64, padding: usize) -> Option<String> {
        let apply = async {
            tokio::task::yield_now().await;
            let sum = count.fetch_add(1, Ordering::Relaxed) + 1;
            Ok(Applied {
                response: Response::new(format!("{sum}{}", " ".repeat(padding))),
                notice: Some("Added.".into()),
            })
        };
        forms.once(id, apply).await.ok().map(Response::into_body)
    }

    #[tokio::test]
    async fn copies_of_a_form_at_once_and_later_get_the_first_answer() {
        let forms = Forms::new("a".into());
        let count = AtomicU64::new(0);
        let id = forms.issue();
        assert_eq!(forms.notice(&id), None);
        let answers = join_all((0..5).map(|_| send(&forms, &id, &count, 0))).await;
        assert_eq!(answers, vec![Some("1".into()); 5]);
        assert_eq!(send(&forms, &id, &count, 0).await.unwrap(), "1");
        assert_eq!(forms.notice(&id).unwrap(), "Added.");
        assert_eq!(send(&forms, &forms.issue(), &count, 0).await.unwrap(), "2");
    }

    #[tokio::test]
    async fn a_form_that_failed_may_be_sent_again() {
        let forms = Forms::new("a".into());
        let id = forms.issue();
        let failed = forms.once(&id, async { Err(Failure::invalid("no")) });
        assert!(failed.await.is_err());
        assert_eq!(send(&forms, &id, &AtomicU64::new(0), 0).await.unwrap(), "1");
    }

    #[tokio::test]
    async fn an_id_that_this_process_never_issued_applies_nothing() {
        let forms = Forms::new("a".into());
        let count = AtomicU64::new(0);
        forms.issue();
        for id in ["", "b-1", "a-0", "a-2", "a-x"] {
            assert_eq!(send(&forms, id, &count, 0).await, None, "{id}");
        }
        assert_eq!(count.into_inner(), 0);
    }

    #[tokio::test]
    async fn a_form_that_was_dropped_to_make_room_never_applies_again() {
        for (sent, padding) in [(MAX_FORMS + 1, 0), (6, MAX_BYTES / 4)] {
            let forms = Forms::new("a".into());
            let count = AtomicU64::new(0);
            for _ in 0..sent {
                send(&forms, &forms.issue(), &count, padding).await.unwrap();
            }
            assert!(forms.kept().answers.len() < sent);
            assert_eq!(send(&forms, "a-1", &count, 0).await, None);
            assert_eq!(count.into_inner(), sent as u64);
        }
    }
}
