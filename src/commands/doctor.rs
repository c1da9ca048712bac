//! `doctor`: prints what each check found, and what to do about it.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use clap::Args;
use control::doctor::{self, Finding, Status};
use market::text::printable;
use serde_json::json;

use crate::{
    config::ConfigFiles,
    terminal::{count, say},
};

#[derive(Args)]
pub struct Doctor {
    /// Also write what did not fit to this file, as JSON, to send with a bug report. It holds no
    /// key or token
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl Doctor {
    pub async fn execute(&self, sources: &ConfigFiles) -> anyhow::Result<()> {
        let loaded = super::check::load_for_running(sources)?;
        if let Some(path) = &self.report {
            check_replaceable(path)?;
        }
        anstream::eprintln!("testing each configured service, which can take half a minute");
        let setup = loaded.config.setup();
        let http = net::http::client()?;
        let findings = doctor::run(&setup, &loaded.rules.set, &http).await;
        for finding in &findings {
            let mark = match finding.status {
                Status::Ok => "ok  ",
                Status::Unseen => "?   ",
                Status::Warning => "warn",
                Status::Failed => "FAIL",
            };
            say!(
                "{mark}  {}: {}",
                finding.subject,
                printable(&finding.detail)
            )?;
        }
        if let Some(path) = &self.report {
            write_report(path, &findings)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        self.sum_up(&findings)?;
        let failures = findings
            .iter()
            .filter(|finding| finding.status == Status::Failed)
            .count();
        if failures > 0 {
            bail!("{} failed", count(failures, "check"));
        }
        Ok(())
    }

    fn sum_up(&self, findings: &[Finding]) -> std::io::Result<()> {
        let failing = subjects(findings, Status::Failed);
        let doubtful = subjects(findings, Status::Warning);
        let mut working = subjects(findings, Status::Ok);
        working.retain(|subject| !failing.contains(subject) && !doubtful.contains(subject));
        if working.is_empty() {
            working.push("nothing");
        }
        say!("\nWhat works: {}.", working.join(", "))?;

        say!("What to do next:")?;
        if !failing.is_empty() {
            say!(
                "- Mend what is marked FAIL ({}), and run `slabscout doctor` again.",
                failing.join(", ")
            )?;
        }
        for finding in findings {
            if let Some(step) = &finding.next_step {
                say!("- {}: {}", finding.subject, printable(step))?;
            }
        }
        match &self.report {
            Some(path) => say!(
                "- Read {}, and send it in with a bug report if something did not fit.",
                path.display()
            )?,
            None if failing.is_empty() && doubtful.is_empty() => {}
            None => say!(
                "- If a cause is not on your side, send in what `slabscout doctor --report FILE` \
                 writes."
            )?,
        }
        if failing.is_empty() {
            say!("- Start with `slabscout run`.")?;
        }
        Ok(())
    }
}

/// Each once, in order.
fn subjects(findings: &[Finding], status: Status) -> Vec<&str> {
    let mut subjects = Vec::new();
    for finding in findings.iter().filter(|finding| finding.status == status) {
        if !subjects.contains(&finding.subject.as_str()) {
            subjects.push(finding.subject.as_str());
        }
    }
    subjects
}

const REPORT_KEY: &str = "slabscout_doctor";

/// A slip of the hand must not put the report in place of a configuration or a key.
fn check_replaceable(path: &Path) -> anyhow::Result<()> {
    let has_contents = path.metadata().is_ok_and(|about| about.len() > 0);
    let is_report = || engine::file::read_text(path).is_ok_and(|text| text.contains(REPORT_KEY));
    if has_contents && !is_report() {
        bail!(
            "{} exists and is no earlier report: name another file",
            path.display()
        );
    }
    Ok(())
}

fn write_report(path: &Path, findings: &[Finding]) -> std::io::Result<()> {
    let misfits: Vec<_> = findings
        .iter()
        .filter(|finding| finding.status != Status::Ok)
        .collect();
    let report = json!({
        REPORT_KEY: env!("CARGO_PKG_VERSION"),
        "made_at": jiff::Timestamp::now(),
        "passed": subjects(findings, Status::Ok),
        "findings": misfits,
    });
    std::fs::write(path, format!("{report:#}\n"))
}
