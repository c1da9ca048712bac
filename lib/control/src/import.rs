//! Makes rules from a watchlist, and tries them on the stored catalogue.

use std::path::Path;

use engine::{
    file::{self, FileError},
    watchlist::{self, Options, Watchlist},
};

use crate::{
    ControlError, Result, Setup,
    fits::{self, RuleFit},
};

pub struct Imported {
    pub watchlist: Watchlist,
    pub check: CatalogueCheck,
}

/// The rules are worth having whether or not they could be tried.
pub enum CatalogueCheck {
    /// How many cards each rule fits.
    Done(Vec<RuleFit>),
    NoCatalogue,
    Failed(ControlError),
}

pub async fn import(setup: &Setup, path: &Path, options: &Options) -> Result<Imported> {
    let text = file::read_text(path)?;
    let watchlist =
        watchlist::import(&text, options).map_err(|cause| FileError::new(path.display(), cause))?;
    let check = match fits::count_fits(setup, watchlist.rules.clone()).await {
        Ok(Some(fits)) => CatalogueCheck::Done(fits),
        Ok(None) => CatalogueCheck::NoCatalogue,
        Err(error) => CatalogueCheck::Failed(error),
    };
    Ok(Imported { watchlist, check })
}
