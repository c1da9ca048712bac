//! What a process uses, as Linux reports it in `/proc`.

use std::{fs, path::PathBuf};

use anyhow::Context;

use crate::harness::Process;

/// The places of user time and system time among the fields of `stat`.
const BUSY_FIELDS: [usize; 2] = [13, 14];
const TICKS_A_SECOND: f64 = 100.0;

pub struct Usage {
    pub megabytes: u64,
    pub peak_megabytes: u64,
    pub busy_seconds: f64,
    pub open_files: usize,
}

impl Usage {
    pub fn of(process: &Process) -> anyhow::Result<Self> {
        let folder = PathBuf::from(format!("/proc/{}", process.id()));
        let status = fs::read_to_string(folder.join("status"))?;
        let stat = fs::read_to_string(folder.join("stat"))?;
        Ok(Self {
            megabytes: megabytes(&status, "VmRSS:").context("it has exited")?,
            peak_megabytes: megabytes(&status, "VmHWM:").context("it has exited")?,
            busy_seconds: busy_ticks(&stat).context("its stat has no times")? / TICKS_A_SECOND,
            open_files: fs::read_dir(folder.join("fd"))?.count(),
        })
    }
}

/// The processor time that these processes have taken together.
pub fn busy_seconds(processes: &[&Process]) -> anyhow::Result<f64> {
    let mut total = 0.0;
    for process in processes {
        total += Usage::of(process)?.busy_seconds;
    }
    Ok(total)
}

fn megabytes(status: &str, key: &str) -> Option<u64> {
    let value = status.lines().find_map(|line| line.strip_prefix(key))?;
    let kilobytes: u64 = value.trim().strip_suffix(" kB")?.parse().ok()?;
    Some(kilobytes / 1024)
}

fn busy_ticks(stat: &str) -> Option<f64> {
    let mut ticks = 0.0;
    for place in BUSY_FIELDS {
        ticks += stat.split(' ').nth(place)?.parse::<f64>().ok()?;
    }
    Some(ticks)
}
