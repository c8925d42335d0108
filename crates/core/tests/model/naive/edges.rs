//! Where a `fixed` window ends, found by walking the calendar.

use tollgate_core::{Limit, Window};

use super::calendar::{date, from_new_york, in_month, month_at, month_start};
use super::search::{DAY, HOUR, MINUTE, Micros};

/// The instant that a limit's windows are counted from.
struct Origin {
    /// What clocks in the zone show.
    local: Micros,
    zone: Zone,
}

enum Zone {
    East(Micros),
    West(Micros),
    NewYork,
}

const UTC: Zone = Zone::East(0);

impl Origin {
    fn of(limit: &Limit, now: Micros) -> Origin {
        let Some(start) = limit.start() else {
            return Origin {
                local: 0,
                zone: UTC,
            };
        };
        match start.to_string().as_str() {
            "first" => Origin {
                local: now,
                zone: UTC,
            },
            text => Origin::parse(text),
        }
    }

    /// Reads `2026-01-14`, perhaps with `T09:30` and then `Z`, `+02:00` or `[America/New_York]`.
    fn parse(text: &str) -> Origin {
        let number = |from: usize, to: usize| text[from..to].parse::<u128>().unwrap();
        let clock = |at: usize| number(at, at + 2) * HOUR + number(at + 3, at + 5) * MINUTE;
        let midnight = date(number(0, 4) as usize, number(5, 7) as usize, number(8, 10));
        if text.len() == 10 {
            return Origin {
                local: midnight,
                zone: UTC,
            };
        }
        let zone = match &text[16..] {
            "Z" => UTC,
            "[America/New_York]" => Zone::NewYork,
            offset if offset.starts_with('+') => Zone::East(clock(17)),
            offset if offset.starts_with('-') => Zone::West(clock(17)),
            other => panic!("the model does not know the zone {other}"),
        };
        Origin {
            local: midnight + clock(11),
            zone,
        }
    }

    fn instant(&self, local: Micros) -> Micros {
        match self.zone {
            Zone::East(offset) => local - offset,
            Zone::West(offset) => local + offset,
            Zone::NewYork => from_new_york(local),
        }
    }

    fn next_by_months(&self, months: usize, now: Micros) -> Micros {
        let mut month = month_at(now).saturating_sub(1);
        loop {
            let edge = self.instant(in_month(self.local, month));
            if edge > now && month % months == month_at(self.local) % months {
                return edge;
            }
            month += 1;
        }
    }

    fn next_by_days(&self, days: u128, now: Micros) -> Micros {
        let mut day = (now / DAY).saturating_sub(1);
        loop {
            if day % days == self.local / DAY % days {
                let edge = self.instant(day * DAY + self.local % DAY);
                if edge > now {
                    return edge;
                }
            }
            day += 1;
        }
    }

    fn next_by_length(&self, length: Micros, now: Micros) -> Micros {
        let edge = now - now % length + self.instant(self.local) % length;
        if edge > now { edge } else { edge + length }
    }
}

/// The end of the window that a hit opens now.
pub(super) fn next_edge(limit: &Limit, now: Micros) -> Micros {
    let origin = Origin::of(limit, now);
    let Some(ms) = limit.window().as_millis() else {
        return origin.next_by_months(months_in(limit.window()), now);
    };
    let length = Micros::from(ms) * 1000;
    if length.is_multiple_of(DAY) {
        origin.next_by_days(length / DAY, now)
    } else {
        origin.next_by_length(length, now)
    }
}

/// A window's length. For a month or a year, it is that of the present one in UTC.
pub(super) fn window_ms(window: Window, now: Micros) -> u64 {
    if let Some(ms) = window.as_millis() {
        return ms;
    }
    let months = months_in(window);
    let first = month_at(now) / months * months;
    ((month_start(first + months) - month_start(first)) / 1000) as u64
}

fn months_in(window: Window) -> usize {
    if window == Window::YEAR { 12 } else { 1 }
}
