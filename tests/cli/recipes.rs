//! Runs the commands of `docs/recipes.md`, and checks the replies that it shows.

use crate::support::manual_node;

const PAGE: &str = include_str!("../../docs/recipes.md");

/// A command, and its reply as `redis-cli --csv` prints it.
struct Exchange {
    command: &'static str,
    reply: &'static str,
}

fn exchanges_in(recipe: &'static str) -> Vec<Exchange> {
    let mut exchanges = Vec::new();
    for block in recipe.split("```console\n").skip(1) {
        let mut lines = block.lines().take_while(|line| *line != "```");
        while let Some(line) = lines.next() {
            exchanges.push(Exchange {
                command: line.strip_prefix("> ").expect(line),
                reply: lines.next().expect(line),
            });
        }
    }
    exchanges
}

#[test]
fn each_recipe_gives_the_replies_that_it_shows() {
    let recipes: Vec<_> = PAGE.split("\n## ").skip(1).collect();
    assert!(!recipes.is_empty());
    for recipe in recipes {
        let exchanges = exchanges_in(recipe);
        assert!(!exchanges.is_empty(), "no commands in {recipe}");
        let (_node, mut conn) = manual_node();
        for Exchange { command, reply } in exchanges {
            let expected = reply.trim_matches('"').replace(',', " ");
            assert_eq!(conn.call(command), expected, "{command}");
        }
    }
}
