//! How far a link's copy and offer have got. They go a shard at a time.

#[derive(Debug, PartialEq, Eq)]
pub(super) enum TransferStep {
    CopyShard(usize),
    EndCopy,
    OfferShard(usize),
    EndOffer,
}

#[derive(Default)]
pub(super) struct Transfers {
    next_shard_to_copy: Option<usize>,
    next_shard_to_offer: Option<usize>,
}

impl Transfers {
    pub(super) fn start_copy(&mut self) {
        self.next_shard_to_copy = Some(0);
    }

    pub(super) fn start_offer(&mut self) {
        self.next_shard_to_offer = Some(0);
    }

    pub(super) fn is_idle(&self) -> bool {
        self.next_shard_to_copy.is_none() && self.next_shard_to_offer.is_none()
    }

    /// An offer goes before a copy, since the peer may be holding commands for it.
    pub(super) fn next_step(&mut self, shard_count: usize) -> Option<TransferStep> {
        if let Some(shard) = self.next_shard_to_offer.take() {
            if shard == shard_count {
                return Some(TransferStep::EndOffer);
            }
            self.next_shard_to_offer = Some(shard + 1);
            return Some(TransferStep::OfferShard(shard));
        }
        let shard = self.next_shard_to_copy.take()?;
        if shard == shard_count {
            return Some(TransferStep::EndCopy);
        }
        self.next_shard_to_copy = Some(shard + 1);
        Some(TransferStep::CopyShard(shard))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offer_interrupts_a_copy() {
        let mut transfers = Transfers::default();
        transfers.start_copy();
        assert_eq!(transfers.next_step(2), Some(TransferStep::CopyShard(0)));
        transfers.start_offer();
        let steps: Vec<_> = std::iter::from_fn(|| transfers.next_step(2)).collect();
        let expected = [
            TransferStep::OfferShard(0),
            TransferStep::OfferShard(1),
            TransferStep::EndOffer,
            TransferStep::CopyShard(1),
            TransferStep::EndCopy,
        ];
        assert_eq!(steps, expected);
    }
}
