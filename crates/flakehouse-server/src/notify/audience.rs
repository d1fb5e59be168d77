//! Which events are a target's.

use chrono::Utc;

use super::cursor::{LOOK_BACK, Position};
use super::event::{Event, Kind};

#[derive(Clone)]
pub(super) struct Audience {
    pub(super) kinds: Vec<Kind>,
    /// Whether it gets the weekly digest.
    pub(super) digest: bool,
    /// A route takes the cases of these owners. A target that is no route takes any.
    pub(super) owners: Option<Vec<String>>,
    /// It leaves out the cases of these, which another target takes.
    pub(super) others: Vec<String>,
}

impl Audience {
    fn wants(&self, event: &Event) -> bool {
        let owners = event.owners.as_deref().unwrap_or_default();
        let has = |name: &String| owners.iter().any(|owner| owner.eq_ignore_ascii_case(name));
        self.kinds.contains(&event.kind)
            && self.owners.as_ref().is_none_or(|own| own.iter().any(has))
            && !self.others.iter().any(has)
    }

    /// The events to send. It moves `position` past the others, so that no later change of owners or
    /// of variables brings them back.
    pub(super) fn sift(&self, events: Vec<Event>, position: &mut Position) -> Vec<Event> {
        let states: std::collections::BTreeSet<_> =
            events.iter().flat_map(|event| event.state.iter().chain([&event.event_id])).collect();
        position.announced.retain(|state| states.contains(state));
        let (mut waiting, lately) = (Vec::<Event>::new(), Utc::now() - LOOK_BACK);
        for event in events {
            // A state that has begun and lasts is told twice.
            if waiting.last().is_some_and(|last| last.event_id == event.event_id) {
                continue;
            }
            let is_news = event.state.as_ref().is_none_or(|state| {
                ![state, &event.event_id].iter().any(|name| position.announced.contains(*name))
                    && (position.followed.contains(&event.kind) || event.recorded_at >= lately)
            });
            if is_news && self.wants(&event) {
                waiting.push(event);
            } else if event.state.is_some() || waiting.is_empty() {
                position.pass(&event);
            }
        }
        position.followed = self.kinds.iter().copied().collect();
        waiting
    }
}
