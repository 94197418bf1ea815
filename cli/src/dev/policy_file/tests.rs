use std::fs;

use weir_limiter::Settings;
use weir_local::{Engine, ManualClock};
use weir_rules::Time;

use super::*;

const FIRST: &str = "limits: { rpm: { rate: 1/min } }\nentities: { ada: {} }\n";
const HALF: &str = "limits: { rpm: { rate: 2/min } }\n";
const SECOND: &str = "limits: { rpm: { rate: 2/min } }\nentities: { ada: {} }\n";

/// A watcher whose looks the test takes.
struct Watched(Watcher);

impl Watched {
    async fn start(test: &str) -> Self {
        let path = std::env::temp_dir().join(format!("weir-{}-{test}.yaml", std::process::id()));
        fs::write(&path, FIRST).unwrap();
        let store = Engine::memory().store().await.unwrap();
        let clock = Arc::new(ManualClock::new(Time::from_millis(1_800_000_000_000)));
        let limiter = Arc::new(Limiter::new(store.clone(), clock, Settings::default()));
        let file = PolicyFile::open(&path).unwrap();
        let control = Control::new(store, limiter);
        let watcher = Watcher::start(&path, file, control, Namespace::default(), vec![]);
        Self(watcher.await.unwrap())
    }

    /// Writes the file, which one look is not enough to act on.
    async fn write(&mut self, text: &str) {
        fs::write(&self.0.path, text).unwrap();
        assert_eq!(self.0.look().await, None);
    }

    /// What the next look says. It is said once.
    async fn says(&mut self) -> String {
        let news = self.0.look().await;
        assert_eq!(self.0.look().await, None);
        match news {
            Some(News::Applied(lines) | News::Kept(lines)) => lines.join("\n"),
            None => String::new(),
        }
    }

    async fn revision(&self) -> u64 {
        let policy = self.0.control.policy(&self.0.namespace, None).await;
        policy.unwrap().unwrap().0
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0.path);
    }
}

#[tokio::test]
async fn only_the_end_of_a_save_in_stages_is_applied() {
    let mut file = Watched::start("stages").await;
    fs::remove_file(&file.0.path).unwrap();
    assert_eq!(file.0.look().await, None);
    for stage in ["", HALF, SECOND] {
        file.write(stage).await;
    }
    let said = file.says().await;
    assert!(
        said.starts_with("~ limits.rpm.rate: 1/min -> 2/min\n"),
        "{said}"
    );
    assert!(
        said.ends_with("1 change. The policy is at revision 2."),
        "{said}"
    );
}

#[tokio::test]
async fn a_save_that_changes_nothing_makes_no_revision() {
    let mut file = Watched::start("touched").await;
    file.write(FIRST).await;
    assert_eq!(file.says().await, "");
    file.write(&format!("# A comment.\n{FIRST}")).await;
    assert!(file.says().await.contains("0 changes"));
    assert_eq!(file.revision().await, 1);
}

#[tokio::test]
async fn a_file_that_is_wrong_empty_or_gone_leaves_the_last_good_policy() {
    let mut file = Watched::start("wrong").await;
    for (text, place) in [
        ("limits:\n  rpm: { rate: fast }", ".yaml:2:16: error: "),
        (
            "entities:\n  ada: { parent: nobody }",
            ".yaml:2:18: error: ",
        ),
        ("", "error: "),
        ("# Only a comment.\n", "error: "),
    ] {
        file.write(text).await;
        let said = file.says().await;
        assert!(said.contains(place) && said.ends_with("stays."), "{said}");
    }
    fs::remove_file(&file.0.path).unwrap();
    assert_eq!(file.0.look().await, None);
    assert!(file.says().await.contains("cannot read"));
    assert_eq!(file.revision().await, 1);

    file.write(FIRST).await;
    assert!(file.says().await.contains("0 changes"));
}

#[tokio::test]
async fn an_entity_that_leaves_the_file_is_removed() {
    let mut file = Watched::start("pruned").await;
    file.write(HALF).await;
    assert!(file.says().await.contains("- entities.ada"));
}

#[test]
fn a_mistake_that_is_on_no_line_has_no_position() {
    let file = PolicyFile {
        name: "w.yaml".into(),
        bytes: HALF.into(),
    };
    let found = [("entities.k9.parent".into(), "is gone".into())];
    let mistakes = weir_document::Mistakes::check(found).unwrap_err();
    assert_eq!(
        file.annotate("error", &weir_document::locate(&file.bytes, mistakes)),
        ["w.yaml: error: entities.k9.parent: is gone"]
    );
}
