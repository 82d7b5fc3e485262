//! Transformations, one to a module.

mod branches;
mod close;
mod dead_code;
mod indirect;
mod inline;
mod loop_form;
mod params;
mod recursion;
mod reducible;
mod retype;
mod simplify;
mod substitution;
mod unreachable;
mod yields;

pub use branches::simplify_branches;
pub use close::close_blocks;
pub use dead_code::remove_dead_code;
pub use inline::{TooLarge, inline};
pub use loop_form::normalize_loops;
pub use params::prune_params;
pub use reducible::make_reducible;
pub use retype::retype_params;
pub use simplify::simplify;
pub use substitution::Substitution;
pub use unreachable::remove_unreachable;
pub use yields::yield_before_overwrites;

use crate::{Function, Program};

/// Folds constants and removes repeated and dead code, in time about linear in the program.
/// Both engines expect it after lowering.
pub fn optimize(program: &mut Program) {
    for function in program.functions.values_mut() {
        optimize_function(function, &program.routines);
    }
}

/// [`optimize`] for one function.
pub fn optimize_function(function: &mut Function, routines: &crate::Routines) {
    // A folded branch exposes more to fold. Two rounds get nearly all of it.
    for _ in 0..2 {
        simplify(function);
        simplify_branches(function);
        remove_dead_code(function, routines);
        retype_params(function);
    }
}
