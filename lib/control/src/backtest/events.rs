//! Reads a file of GrailSwap events.

use std::{
    io::{self, BufRead, BufReader, Read},
    sync::mpsc,
};

use market::{Observation, time::Timestamp};
use venues::grailswap::{FeedEvent, decode_event};

const MAX_LINE_BYTES: usize = 1 << 20;
const BAD_LINES_SHOWN: usize = 100;
const OLD_LINE_ENDS: &str = "its lines end in CR alone: save the file with LF or CRLF";
const EVENTS_PER_CHUNK: usize = 512;

#[derive(Default)]
pub struct LineCounts {
    pub events: usize,
    /// Events that are not about the market.
    pub other_types: usize,
    pub bad: usize,
}

pub(super) type Chunk = Vec<Box<Observation>>;

pub(super) fn read_events(
    input: impl Read,
    name: &str,
    chunks: &mpsc::SyncSender<Chunk>,
    note: impl Fn(String),
) -> io::Result<LineCounts> {
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input);
    let mut reader = BufReader::with_capacity(1 << 18, text);
    let mut counts = LineCounts::default();
    let mut line = Vec::new();
    let mut chunk = Chunk::new();
    let mut clock = Timestamp::UNIX_EPOCH;
    for number in 1_u64.. {
        line.clear();
        let mut limited = reader.by_ref().take(MAX_LINE_BYTES as u64 + 1);
        if limited.read_until(b'\n', &mut line)? == 0 {
            break;
        }
        let json = line.trim_ascii();
        let decoded = if line.len() > MAX_LINE_BYTES && !line.ends_with(b"\n") {
            reader.skip_until(b'\n')?;
            Err("it is longer than the limit of 1 MiB".to_owned())
        } else if json.is_empty() {
            continue;
        } else if json.starts_with(b"[") {
            Err("it starts a JSON array: `jq -c '.[]'` turns one into lines".to_owned())
        } else {
            decode_event(json, clock).map_err(|cause| cause.to_string())
        };

        match decoded {
            Ok(FeedEvent::Market(seen)) => {
                clock = seen.observed_at;
                counts.events += 1;
                chunk.push(seen);
            }
            Ok(_) => counts.other_types += 1,
            Err(cause) => {
                counts.bad += 1;
                if counts.bad <= BAD_LINES_SHOWN {
                    let cause = if json.contains(&b'\r') {
                        OLD_LINE_ENDS
                    } else {
                        &cause
                    };
                    note(format!("{name}, line {number} is skipped: {cause}"));
                }
            }
        }
        if chunk.len() == EVENTS_PER_CHUNK {
            let sent = chunks.send(std::mem::take(&mut chunk));
            if sent.is_err() {
                break;
            }
        }
    }
    // If the receiver is gone, it has an error of its own to report.
    let _ = chunks.send(chunk);
    Ok(counts)
}
