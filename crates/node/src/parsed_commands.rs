//! The parsed limits and options of a batch's decisions, and of the commands that a worker remembers.

use tollgate_core::{Operation, Request};
use tollgate_protocol::{Args, RequestTemplate, TemplateMatch, TemplateTable};

/// A command without its key. A remembered one has the id of its latest use, if it has one.
#[derive(Clone)]
pub(crate) struct ParsedCommand {
    pub(crate) action: Action,
    pub(crate) request: Request,
}

/// What a command in a batch does. One that ends a reservation has its id in the request.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    Decide(Operation),
    /// Without true costs, the request's limits mean nothing.
    Settle {
        has_true_costs: bool,
    },
    Cancel,
}

/// Names a [`ParsedCommand`], until the batch ends.
#[derive(Clone, Copy)]
pub(crate) struct CommandId(usize);

pub(crate) struct ParsedCommands {
    /// One for each place in `templates`, and then one for each decision of a batch. A request
    /// keeps its memory when it is reused.
    commands: Vec<ParsedCommand>,
    templates: TemplateTable,
    /// A command to remember when the batch ends. Until then, the one that it replaces may be in
    /// use. With one for each batch, traffic that never repeats pays little.
    candidate: Option<CommandId>,
    candidate_template: RequestTemplate,
    /// Whether a remembered command may be one that a member of the first release cannot take.
    remembers_format_2: bool,
}

impl ParsedCommands {
    pub(crate) fn new(batch_len: usize) -> ParsedCommands {
        let unused = ParsedCommand {
            action: Action::Decide(Operation::Peek),
            request: Request::placeholder(),
        };
        ParsedCommands {
            commands: vec![unused; TemplateTable::PLACES + batch_len],
            templates: TemplateTable::default(),
            candidate: None,
            candidate_template: RequestTemplate::default(),
            remembers_format_2: false,
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, id: CommandId) -> &ParsedCommand {
        &self.commands[id.0]
    }

    /// The command, with the id that a repeat of it has. `reservation_id` is empty if there is none.
    #[inline(always)]
    pub(crate) fn get_with_id(&mut self, id: CommandId, reservation_id: &[u8]) -> &ParsedCommand {
        let command = &mut self.commands[id.0];
        if !reservation_id.is_empty() {
            let valid = command.request.set_id(reservation_id);
            valid.expect("a template matches only valid ids");
        }
        command
    }

    /// The command at `position` in the batch, to be parsed into.
    #[inline]
    pub(crate) fn at_position(&mut self, position: usize) -> (CommandId, &mut ParsedCommand) {
        let index = TemplateTable::PLACES + position;
        (CommandId(index), &mut self.commands[index])
    }

    /// Offers a command that is about to join the batch. If it is remembered, requests that differ
    /// from it only in their key and id skip parsing and `dispatch`.
    #[inline]
    pub(crate) fn offer(&mut self, id: CommandId, args: Args) {
        let request = &self.get(id).request;
        // A repeat has only its first key checked and routed.
        if self.candidate.is_none() && request.other_keys().len() == 0 {
            self.candidate = Some(id);
            self.candidate_template.set(args);
        }
    }

    #[inline]
    pub(crate) fn end_batch(&mut self) {
        if let Some(id) = self.candidate.take()
            && let Some(place) = self.templates.insert(&mut self.candidate_template)
        {
            self.remembers_format_2 |= self.get(id).request.needs_format_2();
            self.commands.swap(place, id.0);
        }
    }

    /// Makes such commands be parsed and checked again.
    pub(crate) fn forget_format_2(&mut self) {
        if self.remembers_format_2 {
            self.remembers_format_2 = false;
            self.templates.clear();
        }
    }

    /// The request at the start of `input`, if it differs from a remembered one only in its key and id.
    #[inline(always)]
    pub(crate) fn match_repeat<'a>(
        &mut self,
        input: &'a [u8],
    ) -> Option<(TemplateMatch<'a>, CommandId)> {
        let (repeat, place) = self.templates.match_start(input)?;
        Some((repeat, CommandId(place)))
    }
}
