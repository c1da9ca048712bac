use anyhow::bail;

use crate::{
    checkup::{self, Status},
    config::Sources,
    terminal::{count, say},
};

pub async fn execute(sources: &Sources) -> anyhow::Result<()> {
    let loaded = super::init::load_for_running(sources)?;
    anstream::eprintln!("testing each configured service, which can take 20 seconds");
    let findings = checkup::run(&loaded, &venues::http::client()?).await;
    for finding in &findings {
        let mark = match finding.status {
            Status::Ok => "ok  ",
            Status::Unseen => "?   ",
            Status::Warning => "warn",
            Status::Failed => "FAIL",
        };
        say!("{mark}  {}: {}", finding.subject, market::text::printable(&finding.detail))?;
    }
    match findings.iter().filter(|finding| finding.status == Status::Failed).count() {
        0 => Ok(()),
        failures => bail!("{} failed", count(failures, "check")),
    }
}
