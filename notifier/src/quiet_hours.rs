//! The hours of each day in which a channel gets only what is urgent.

use jiff::{civil::Time, tz::TimeZone};
use market::time::Timestamp;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct QuietHours {
    from: Time,
    to: Time,
}

impl TryFrom<String> for QuietHours {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const HOW: &str = r#"write two different times, as "22:00-07:00""#;
        let time = |text: &str| Time::strptime("%H:%M", text.trim()).map_err(|_| HOW);
        let (from, to) = text.split_once(['-', '–']).ok_or(HOW)?;
        let from = time(from)?;
        let to = time(to)?;
        if from == to {
            return Err(HOW);
        }
        Ok(Self { from, to })
    }
}

impl QuietHours {
    /// When they end, if `now` is in them.
    pub fn until(self, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let local = zone.to_datetime(now);
        let has_begun = local.time() >= self.from;
        let has_ended = local.time() >= self.to;
        let crosses_midnight = self.to < self.from;
        let is_quiet = if crosses_midnight {
            has_begun || !has_ended
        } else {
            has_begun && !has_ended
        };
        if !is_quiet {
            return None;
        }
        let day = if has_ended {
            local.date().tomorrow().ok()?
        } else {
            local.date()
        };
        let end = zone.to_timestamp(day.to_datetime(self.to)).ok()?;
        // When the clocks go back, the same local time comes twice.
        (end > now).then_some(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_cross_midnight_and_follow_daylight_saving() {
        let hours = QuietHours::try_from("22:00 - 7:00".to_owned()).unwrap();
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let at = |text: &str| text.parse::<Timestamp>().unwrap();
        let until = |now: &str| hours.until(at(now), &zone);
        assert_eq!(until("2027-03-27T20:59:59Z"), None);
        assert_eq!(until("2027-03-27T06:00:00Z"), None);
        assert_eq!(
            until("2027-03-27T05:59:00Z"),
            Some(at("2027-03-27T06:00:00Z"))
        );
        assert_eq!(
            until("2027-03-27T21:00:00Z"),
            Some(at("2027-03-28T05:00:00Z"))
        );
    }
}
