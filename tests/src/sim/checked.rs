/// What broke, if anything did.
pub(super) type Checked = Result<(), String>;
