//! Loaded code.
//!
//! An [`Image`] and its [`Kernel`]s are the code alone, so all contexts share what is compiled from them. A [`Module`]
//! and its [`Function`]s add one context's variables. A [`Library`] makes a module for each context that needs one.

mod function;
mod image;
mod variables;

use std::sync::Arc;

pub use function::{Function, Setting};
pub(crate) use image::Code;
pub use image::{Image, Kernel, LoadError};
use rustc_hash::FxHashMap;
pub use variables::Variable;
use variables::Variables;
use warpline_system::sync::RwLock;

use crate::{Context, Error, Id, Result};

/// An image in a context.
pub struct Module {
    id: Id,
    image: Arc<Image>,
    context: Arc<Context>,
    variables: Arc<Variables>,
    functions: RwLock<FxHashMap<Id, Arc<Function>>>,
}

impl Module {
    /// Gives the variables of `image` their storage and first values in `context`.
    pub fn new(image: &Arc<Image>, context: &Arc<Context>) -> Result<Arc<Self>> {
        let variables = Arc::new(Variables::new(image, context)?);
        let (image, context) = (image.clone(), context.clone());
        Ok(Arc::new(Self { id: Id::new(), image, context, variables, functions: RwLock::default() }))
    }

    /// Its identity.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Its code.
    pub fn image(&self) -> &Arc<Image> {
        &self.image
    }

    /// The context that it is loaded in.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Its function for a kernel of its image.
    pub fn function(self: &Arc<Self>, kernel: &Arc<Kernel>) -> Arc<Function> {
        if let Some(function) = self.functions.read().get(&kernel.id()) {
            return function.clone();
        }
        let new = || Arc::new(Function::new(self, kernel));
        self.functions.write().entry(kernel.id()).or_insert_with(new).clone()
    }

    /// The functions that have been asked for.
    pub fn known_functions(&self) -> Vec<Arc<Function>> {
        self.functions.read().values().cloned().collect()
    }

    /// The variable with this name.
    pub fn variable(&self, name: &str) -> Result<Variable> {
        self.variables.get(self.image.ptx().find(name).ok_or(Error::NotFound)?).ok_or(Error::InvalidValue)
    }
}

/// An image that is loaded into each context when that first needs it.
pub struct Library {
    image: Arc<Image>,
    modules: RwLock<Vec<Arc<Module>>>,
}

impl Library {
    /// Makes a library that no context has loaded yet.
    pub fn new(image: Arc<Image>) -> Self {
        Self { image, modules: RwLock::default() }
    }

    /// Its code.
    pub fn image(&self) -> &Arc<Image> {
        &self.image
    }

    /// Its module in `context`.
    pub fn module(&self, context: &Arc<Context>) -> Result<Arc<Module>> {
        let find = |modules: &[Arc<Module>]| modules.iter().find(|module| module.context.id() == context.id()).cloned();
        if let Some(module) = find(&self.modules.read()) {
            return Ok(module);
        }
        let mut modules = self.modules.write();
        find(&modules).map_or_else(|| Ok(modules.push_mut(Module::new(&self.image, context)?).clone()), Ok)
    }

    /// Unloads it from the contexts that `chosen` picks, and returns their modules.
    pub fn unload(&self, chosen: impl Fn(&Context) -> bool) -> Vec<Arc<Module>> {
        self.modules.write().extract_if(.., |module| chosen(&module.context)).collect()
    }
}
