//! Gathers the inputs of a link that is made while a program runs.

use rustc_hash::FxHashSet;

use crate::{Module, is_provided};

struct Input {
    name: String,
    module: Module,
}

/// Named modules, on their way to being linked.
#[derive(Default)]
pub struct Linker {
    inputs: Vec<Input>,
    members: Vec<Input>,
}

impl Linker {
    /// How many modules are sure to take part.
    pub fn count(&self) -> usize {
        self.inputs.len()
    }

    /// Adds a module. Errors call it `name`.
    pub fn add(&mut self, name: &str, module: Module) {
        self.inputs.push(Input { name: name.into(), module });
    }

    /// Adds a member of a library, which takes part only if it is needed.
    pub fn add_member(&mut self, name: &str, module: Module) {
        self.members.push(Input { name: name.into(), module });
    }

    /// The linked text, or a message that names the inputs at fault.
    pub fn link(&mut self) -> Result<String, String> {
        self.take_needed_members();
        let modules: Vec<_> = self.inputs.iter().map(|input| &input.module).collect();
        super::link(&modules).map_err(|error| {
            let places: String = error.inputs().iter().map(|&input| format!("{}: ", self.inputs[input].name)).collect();
            format!("{places}{error}")
        })
    }

    /// Moves the members that define what the inputs lack among the inputs.
    fn take_needed_members(&mut self) {
        fn names(input: &Input, defined: bool) -> impl Iterator<Item = &str> {
            input.module.items().filter(move |(_, item)| item.defined == defined).map(|(_, item)| &*item.name)
        }
        while !self.members.is_empty() {
            let defined: FxHashSet<_> = self.inputs.iter().flat_map(|input| names(input, true)).collect();
            let wanted = self.inputs.iter().flat_map(|input| names(input, false));
            let lacking: FxHashSet<_> = wanted.filter(|name| !defined.contains(name) && !is_provided(name)).collect();
            let needed = self.members.iter().position(|member| names(member, true).any(|name| lacking.contains(name)));
            let Some(needed) = needed else { break };
            self.inputs.push(self.members.remove(needed));
        }
    }
}
