//! Records that the pipeline could not read, and set aside.

use store::Parked;

use crate::{Control, ControlError, Result};

impl Control {
    pub async fn list_parked(&self) -> Result<Vec<Parked>> {
        let only_retries = false;
        Ok(self.store.parked(only_retries).await?)
    }

    /// Has the pipeline try one record again, or all of them. Returns how many are queued.
    pub async fn replay_parked(&self, id: Option<&str>) -> Result<u64> {
        let queued = self.store.request_replay(id).await?;
        if let Some(id) = id
            && queued == 0
        {
            return Err(ControlError::not_found(format!(
                "there is no parked record {id}: see `slabscout parked list`"
            )));
        }
        Ok(queued)
    }
}
