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
pub struct Lines {
    pub events: usize,
    pub other_types: usize,
    pub bad: usize,
}

type Chunk = Vec<Box<Observation>>;

pub fn read_events(
    input: impl Read,
    name: &str,
    chunks: &mpsc::SyncSender<Chunk>,
) -> io::Result<Lines> {
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input);
    let mut reader = BufReader::with_capacity(1 << 18, text);
    let (mut lines, mut line, mut chunk) = (Lines::default(), Vec::new(), Chunk::new());
    let mut clock = Timestamp::UNIX_EPOCH;
    for number in 1_u64.. {
        line.clear();
        if reader
            .by_ref()
            .take(MAX_LINE_BYTES as u64 + 1)
            .read_until(b'\n', &mut line)?
            == 0
        {
            break;
        }
        let decoded = match line.trim_ascii() {
            _ if line.len() > MAX_LINE_BYTES && !line.ends_with(b"\n") => {
                reader.skip_until(b'\n')?;
                Err("it is longer than the limit of 1 MiB".to_owned())
            }
            [] => continue,
            [b'[', ..] => {
                Err("it starts a JSON array: `jq -c '.[]'` turns one into lines".to_owned())
            }
            json => decode_event(json, clock).map_err(|cause| cause.to_string()),
        };
        match decoded {
            Ok(FeedEvent::Market(seen)) => {
                (clock, lines.events) = (seen.observed_at, lines.events + 1);
                chunk.push(seen);
            }
            Ok(_) => lines.other_types += 1,
            Err(cause) => {
                let cause = if line.trim_ascii().contains(&b'\r') {
                    OLD_LINE_ENDS
                } else {
                    &cause
                };
                lines.bad += 1;
                if lines.bad <= BAD_LINES_SHOWN {
                    anstream::eprintln!("{name}, line {number} is skipped: {cause}");
                }
            }
        }
        if chunk.len() == EVENTS_PER_CHUNK && chunks.send(std::mem::take(&mut chunk)).is_err() {
            break;
        }
    }
    // If the receiver is gone, it has an error of its own to report.
    let _ = chunks.send(chunk);
    Ok(lines)
}
