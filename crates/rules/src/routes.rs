//! Finds the rules whose host and path match a request, without looking at the others.

use ahash::AHashMap;

use crate::glob::Glob;
use crate::host::Host;
use crate::path::{Reading, Segment};
use crate::pattern::{PathPattern, SegmentPattern, lower_case};

/// One path pattern of one rule, and the reading of the path that matched it. Routes sort in the order of the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Route {
    pub(crate) rule_index: usize,
    pub(crate) reading_index: usize,
    pub(crate) path_index: usize,
}

/// A trie of path patterns, with one level for each segment.
#[derive(Default)]
struct PathTrie {
    literals: AHashMap<Vec<u8>, PathTrie>,
    /// The length of the longest key of `literals`. It bounds the work on a very long segment.
    max_literal_len: usize,
    wildcard: Option<Box<PathTrie>>,
    globs: Vec<(Glob, PathTrie)>,
    /// The routes that match only a path that ends here.
    exact_routes: Vec<Route>,
    /// The routes that also match longer paths.
    prefix_routes: Vec<Route>,
}

impl PathTrie {
    fn insert(&mut self, pattern: &PathPattern, route: Route) {
        let mut node = self;
        for segment in &pattern.segments {
            node = match segment {
                SegmentPattern::Literal(literal) => {
                    node.max_literal_len = node.max_literal_len.max(literal.len());
                    node.literals.entry(literal.clone()).or_default()
                }
                SegmentPattern::Wildcard | SegmentPattern::Parameter(_) => {
                    node.wildcard.get_or_insert_default()
                }
                SegmentPattern::Glob(glob) => node.glob_child(glob),
            };
        }
        if pattern.is_prefix {
            node.prefix_routes.push(route);
        } else {
            node.exact_routes.push(route);
        }
    }

    fn glob_child(&mut self, glob: &Glob) -> &mut PathTrie {
        let known = self.globs.iter().position(|(other, _)| other == glob);
        let index = known.unwrap_or(self.globs.len());
        if known.is_none() {
            self.globs.push((glob.clone(), PathTrie::default()));
        }
        &mut self.globs[index].1
    }

    fn find(&self, path: &[Segment], found: &mut Vec<Route>) {
        found.extend(&self.prefix_routes);
        let [segment, rest @ ..] = path else {
            found.extend(&self.exact_routes);
            return;
        };
        if let Some(child) = self.literal_child(segment) {
            child.find(rest, found);
        }
        if let Some(child) = &self.wildcard {
            child.find(rest, found);
        }
        if !self.globs.is_empty() {
            let segment = lower_case(segment);
            for (glob, child) in &self.globs {
                if glob.matches(&segment) {
                    child.find(rest, found);
                }
            }
        }
    }

    fn literal_child(&self, segment: &[u8]) -> Option<&PathTrie> {
        if segment.len() > self.max_literal_len {
            return None;
        }
        self.literals.get(&*lower_case(segment))
    }
}

/// The routes of all rules.
#[derive(Default)]
pub(crate) struct Router {
    any_host: PathTrie,
    /// By host, or by `.suffix` for a wildcard.
    by_host: AHashMap<Host, PathTrie>,
    /// The length of the longest key of `by_host`. It bounds the work on a very long `Host` header.
    max_host_len: usize,
}

impl Router {
    /// Adds a rule. With no `hosts`, the rule applies to any host.
    pub(crate) fn add_rule(&mut self, rule_index: usize, hosts: &[Host], paths: &[PathPattern]) {
        for (path_index, pattern) in paths.iter().enumerate() {
            let route = Route {
                rule_index,
                reading_index: 0,
                path_index,
            };
            if hosts.is_empty() {
                self.any_host.insert(pattern, route);
            }
            for host in hosts {
                self.max_host_len = self.max_host_len.max(host.len());
                let trie = self.by_host.entry(host.clone()).or_default();
                trie.insert(pattern, route);
            }
        }
    }

    pub(crate) fn depends_on_host(&self) -> bool {
        !self.by_host.is_empty()
    }

    /// The first matching route of each rule under each reading, in the order of the file.
    pub(crate) fn find(&self, hosts: &[Host], readings: &[Reading]) -> Vec<Route> {
        let mut found = Vec::new();
        for (reading_index, reading) in readings.iter().enumerate() {
            let earlier_count = found.len();
            self.find_for_reading(hosts, reading, &mut found);
            for route in &mut found[earlier_count..] {
                route.reading_index = reading_index;
            }
        }
        found.sort_unstable();
        found.dedup_by_key(|route| (route.rule_index, route.reading_index));
        found
    }

    fn find_for_reading(&self, hosts: &[Host], path: &[Segment], found: &mut Vec<Route>) {
        self.any_host.find(path, found);
        for host in hosts {
            // Looks up the whole host, and each suffix that starts with a dot.
            let first_start = host.len().saturating_sub(self.max_host_len);
            for start in first_start..host.len() {
                if (start == 0 || host[start] == b'.')
                    && let Some(trie) = self.by_host.get(&host[start..])
                {
                    trie.find(path, found);
                }
            }
        }
    }
}
