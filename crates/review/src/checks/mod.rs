//! Checks that need no model. Their findings are blended and posted like any other.

mod secrets;

use deputy_core::diff::Change;
use deputy_core::finding::Finding;

pub(crate) fn run(change: &Change) -> Vec<Finding> {
    change.files.iter().flat_map(secrets::added_by).collect()
}
