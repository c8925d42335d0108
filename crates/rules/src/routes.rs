//! Finds the rules whose host and path fit a request, without looking at the others.

use std::borrow::Cow;

use ahash::AHashMap;

use crate::pattern::{PathPattern, Segment};

/// A rule's index, and that of one of its paths.
pub(crate) type Route = (usize, usize);

/// A tree of path segments.
#[derive(Default)]
struct Tree {
    literals: AHashMap<Vec<u8>, Tree>,
    any: Option<Box<Tree>>,
    ending_here: Vec<Route>,
    open_from_here: Vec<Route>,
}

impl Tree {
    fn find(&self, path: &[Cow<[u8]>], found: &mut Vec<Route>) {
        found.extend(&self.open_from_here);
        let [segment, rest @ ..] = path else {
            return found.extend(&self.ending_here);
        };
        let literal = match segment.iter().any(u8::is_ascii_uppercase) {
            true => self.literals.get(&segment.to_ascii_lowercase()),
            false => self.literals.get(&**segment),
        };
        literal
            .into_iter()
            .chain(self.any.as_deref())
            .for_each(|tree| tree.find(rest, found));
    }
}

#[derive(Default)]
pub(crate) struct Routes {
    every_host: Tree,
    /// By host, or by `.suffix` for a wildcard.
    by_host: AHashMap<Vec<u8>, Tree>,
    longest_host: usize,
}

impl Routes {
    pub(crate) fn add(&mut self, host: Option<&[u8]>, pattern: &PathPattern, route: Route) {
        self.longest_host = self.longest_host.max(host.map_or(0, <[u8]>::len));
        let root = host.map_or(&mut self.every_host, |host| {
            self.by_host.entry(host.into()).or_default()
        });
        let tree = pattern
            .segments
            .iter()
            .fold(root, |tree, segment| match segment {
                Segment::Literal(literal) => tree.literals.entry(literal.clone()).or_default(),
                Segment::Any(_) => tree.any.get_or_insert_default(),
            });
        if pattern.open {
            &mut tree.open_from_here
        } else {
            &mut tree.ending_here
        }
        .push(route);
    }

    pub(crate) fn depend_on_host(&self) -> bool {
        !self.by_host.is_empty()
    }

    /// The routes that fit, in the order of the file, with only the first path that fits of each rule.
    pub(crate) fn find(&self, hosts: &[Vec<u8>], path: &[Cow<[u8]>]) -> Vec<Route> {
        let mut found = Vec::new();
        self.every_host.find(path, &mut found);
        for host in hosts {
            let starts = (host.len().saturating_sub(self.longest_host)..host.len())
                .filter(|at| *at == 0 || host[*at] == b'.');
            starts
                .filter_map(|at| self.by_host.get(&host[at..]))
                .for_each(|tree| tree.find(path, &mut found));
        }
        found.sort_unstable();
        found.dedup_by_key(|(rule, _)| *rule);
        found
    }
}
