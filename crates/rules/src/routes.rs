//! Finds the rules whose host and path match a request, without looking at the others.

use ahash::AHashMap;

use crate::host::Host;
use crate::path::Segment;
use crate::pattern::{PathPattern, SegmentPattern};

/// One path pattern of one rule. Routes sort in the order of the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Route {
    pub(crate) rule_index: usize,
    pub(crate) path_index: usize,
}

/// A trie of path patterns, with one level for each segment.
#[derive(Default)]
struct PathTrie {
    literals: AHashMap<Vec<u8>, PathTrie>,
    wildcard: Option<Box<PathTrie>>,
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
                    node.literals.entry(literal.clone()).or_default()
                }
                SegmentPattern::Wildcard | SegmentPattern::Parameter(_) => {
                    node.wildcard.get_or_insert_default()
                }
            };
        }
        if pattern.is_prefix {
            node.prefix_routes.push(route);
        } else {
            node.exact_routes.push(route);
        }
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
    }

    fn literal_child(&self, segment: &[u8]) -> Option<&PathTrie> {
        // Most segments are in lower case already, and need no copy.
        if segment.iter().any(u8::is_ascii_uppercase) {
            self.literals.get(&segment.to_ascii_lowercase())
        } else {
            self.literals.get(segment)
        }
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

    /// The first matching route of each rule, in the order of the file.
    pub(crate) fn find(&self, hosts: &[Host], path: &[Segment]) -> Vec<Route> {
        let mut found = Vec::new();
        self.any_host.find(path, &mut found);
        for host in hosts {
            // Looks up the whole host, and each suffix that starts with a dot.
            let first_start = host.len().saturating_sub(self.max_host_len);
            for start in first_start..host.len() {
                if (start == 0 || host[start] == b'.')
                    && let Some(trie) = self.by_host.get(&host[start..])
                {
                    trie.find(path, &mut found);
                }
            }
        }
        found.sort_unstable();
        found.dedup_by_key(|route| route.rule_index);
        found
    }
}
