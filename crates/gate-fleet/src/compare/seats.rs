//! Finds which GPU of one run is which of another. A repair swaps the GPU in a slot, and a BIOS change moves addresses.

use super::side::{Gpu, Run};

/// One GPU, or those that followed each other in one place, over the runs of both sides.
#[derive(Default)]
pub(super) struct Seat<'a> {
    pub before: Vec<(&'a Run, &'a Gpu)>,
    pub after: Vec<(&'a Run, &'a Gpu)>,
}

impl<'a> Seat<'a> {
    pub fn latest(&self) -> Option<&'a Gpu> {
        self.after.last().or(self.before.last()).map(|(_, gpu)| *gpu)
    }
}

/// Seats each run's GPUs by UUID, and those that are left by address. On one host, a last stranger takes a last empty
/// seat: it is a new card in another slot.
pub(super) fn assign<'a>(before: &'a [Run], after: &'a [Run], one_host: bool) -> Vec<Seat<'a>> {
    let rules: [fn(&Gpu, &Gpu) -> bool; 2] =
        [|a, b| a.is.uuid.is_some() && a.is.uuid == b.is.uuid, |a, b| a.is.pci == b.is.pci];
    let mut seats: Vec<Seat> = Vec::new();
    for (at, run) in before.iter().chain(after).enumerate() {
        let mut free: Vec<_> = (0..seats.len()).collect();
        let (mut standing, mut seated) = (Vec::from_iter(&run.gpus), Vec::new());
        for same in rules {
            standing.retain(|&gpu| {
                let found = free.iter().position(|&seat| seats[seat].latest().is_some_and(|last| same(last, gpu)));
                seated.extend(found.map(|found| (free.remove(found), gpu)));
                found.is_none()
            });
        }
        if one_host && run.whole_node && (free.len(), standing.len()) == (1, 1) {
            seated.push((free[0], standing.remove(0)));
        }
        for gpu in standing {
            seated.push((seats.len(), gpu));
            seats.push(Seat::default());
        }
        for (seat, gpu) in seated {
            let seat = &mut seats[seat];
            if at < before.len() { &mut seat.before } else { &mut seat.after }.push((run, gpu));
        }
    }
    seats
}
