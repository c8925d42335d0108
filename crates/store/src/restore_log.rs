//! Turns a saved log into a live one, or adds it to the one that a replica has.
//!
//! Each form is checked before anything is allocated. A replica whose clock is behind drops entries
//! later than the owner, so its log can overflow, and then loses its oldest entries.

use tollgate_core::{MAX_LOG_ENTRIES, MAX_RESERVED_LOG_ENTRIES, MAX_USAGE, Time, Window};

use crate::chunk::{InvalidChunk, MAX_ENTRY_ID, SavedCounter, SavedReservedLog, require};
use crate::packed_state::PackedState;
use crate::ring::Entry;
use crate::shift::Shift;
use crate::side::SideStorage;
use crate::treap::Item;
use crate::window::window_micros;

pub(crate) fn check_plain_log(saved: &SavedCounter, window: Window) -> Result<(), InvalidChunk> {
    let window_micros = window_micros(window);
    require((1..=MAX_USAGE).contains(&saved.first))?;
    require(saved.older.len() < MAX_LOG_ENTRIES)?;
    require((1..=window_micros).contains(&saved.ttl_micros))?;
    let newest_age = window_micros - saved.ttl_micros;
    let mut previous_age = window_micros;
    let mut total_units = saved.first;
    for entry in &saved.older {
        total_units = total_units.saturating_add(entry.units);
        require(entry.units > 0 && total_units <= 2 * MAX_USAGE)?;
        require((newest_age..=previous_age).contains(&entry.age_micros))?;
        previous_age = entry.age_micros;
    }
    Ok(())
}

/// Drops the newest `removed` of the older entries of `existing`, and appends the saved ones.
pub(crate) fn restore_plain_log(
    side: &SideStorage,
    existing: PackedState,
    removed: u32,
    saved: &SavedCounter,
    window: Window,
    shift: Shift,
) -> PackedState {
    let mut log = existing.plain_log(side);
    log.drop_expired(shift.now);
    log.drop_newest_older(removed as usize);
    // Two chunks may have been moved back by different amounts, and the log must stay in order.
    let earliest = log.older_entries(1).pop().unwrap_or_default().expires_at;
    let expiry = |ttl_micros: u64| Time(shift.origin().0 + ttl_micros).max(earliest);

    log.newest = Entry {
        expires_at: expiry(saved.ttl_micros),
        units: saved.first,
    };
    for entry in &saved.older {
        let entry = Entry {
            expires_at: expiry(window_micros(window) - entry.age_micros),
            units: entry.units,
        };
        while entry.expires_at > shift.now && !log.try_push_older(entry) {
            log.drop_oldest(1);
        }
    }
    // The loop ends, because the newest entry alone is within the bound.
    while log.units() > MAX_USAGE {
        log.drop_oldest(1);
    }
    log.drop_expired(shift.now);
    PackedState::of_plain_log(log)
}

pub(crate) fn check_reserved_log(
    saved: &SavedReservedLog,
    window: Window,
) -> Result<(), InvalidChunk> {
    require(saved.entries.len() <= MAX_RESERVED_LOG_ENTRIES)?;
    let mut least_id = saved.replaces_from.max(1);
    let mut total_units: u64 = 0;
    for entry in &saved.entries {
        total_units = total_units.saturating_add(entry.units);
        require(entry.units > 0 && total_units <= MAX_USAGE)?;
        require(entry.ttl_micros <= window_micros(window))?;
        require((least_id..=MAX_ENTRY_ID).contains(&entry.id))?;
        least_id = entry.id + 1;
    }
    Ok(())
}

/// Applies the saved changes to `existing`.
pub(crate) fn restore_reserved_log(
    side: &SideStorage,
    existing: PackedState,
    saved: &SavedReservedLog,
    shift: Shift,
) -> PackedState {
    let mut tree = existing.tree(side);
    tree.truncate(saved.replaces_from);
    for &(id, units_left) in &saved.reduced {
        if let Some(item) = tree.get(id) {
            tree.subtract(id, item.units.saturating_sub(units_left));
        }
    }
    let mut expires_at = tree.last_expiry();
    for entry in &saved.entries {
        expires_at = expires_at.max(Time(shift.origin().0 + entry.ttl_micros));
        side.note_entry_id(entry.id);
        tree.add(Item {
            id: entry.id,
            expires_at,
            units: entry.units,
        });
    }
    tree.drop_expired(shift.now);
    while tree.len() > MAX_RESERVED_LOG_ENTRIES || tree.units() > MAX_USAGE {
        let oldest = tree.item_of_unit(1).expect("it has units");
        tree.subtract(oldest.id, oldest.units);
    }
    PackedState::of_tree(tree)
}
