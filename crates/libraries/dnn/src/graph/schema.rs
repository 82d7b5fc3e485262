//! The attributes of each kind of descriptor that we have.

use crate::types::*;
use crate::{Result, ensure, lacking, require};

pub type Kind = cudnnBackendDescriptorType_t;
pub type Attribute = cudnnBackendAttributeName_t;
pub type Type = cudnnBackendAttributeType_t;

/// The most values that one attribute has.
const MOST_VALUES: i64 = 1 << 16;

#[derive(Clone, Copy)]
enum Holds {
    One(Type),
    Many(Type),
    /// A float or a double.
    Real,
    Link(Kind),
    Links,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Absent {
    /// The descriptor cannot be finalised.
    Refused,
    Empty,
    Is(f64),
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub name: Attribute,
    holds: Holds,
    pub absent: Absent,
}

use self::Absent::{Empty, Is, Refused};
use self::Holds::{Link, Links, Many, One, Real};

const INTEGER: Holds = One(CUDNN_TYPE_INT64);
const INTEGERS: Holds = Many(CUDNN_TYPE_INT64);
const BOOLEAN: Holds = One(CUDNN_TYPE_BOOLEAN);
const TENSOR: Holds = Link(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
const GRAPH: Holds = Link(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);

macro_rules! entries {
    ($($name:expr, $holds:expr, $absent:expr;)*) => { vec![$(Entry { name: $name, holds: $holds, absent: $absent }),*] };
}

/// The attributes of a convolution in one direction: alpha, beta, the geometry, w, x and y.
pub fn convolution_attributes(kind: Kind) -> Option<[Attribute; 6]> {
    let first = match kind {
        CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR => CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR => CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR => {
            CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA
        }
        _ => return None,
    };
    Some(std::array::from_fn(|index| cudnnBackendAttributeName_t(first.0 + index as u32)))
}

pub fn entries(kind: Kind) -> Result<Vec<Entry>> {
    if let Some([alpha, beta, geometry, w, x, y]) = convolution_attributes(kind) {
        return Ok(entries! {
            alpha, Real, Is(1.0);
            beta, Real, Is(0.0);
            geometry, Link(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR), Refused;
            w, TENSOR, Refused;
            x, TENSOR, Refused;
            y, TENSOR, Refused;
        });
    }
    Ok(match kind {
        CUDNN_BACKEND_TENSOR_DESCRIPTOR => entries! {
            CUDNN_ATTR_TENSOR_UNIQUE_ID, INTEGER, Refused;
            CUDNN_ATTR_TENSOR_DATA_TYPE, One(CUDNN_TYPE_DATA_TYPE), Refused;
            CUDNN_ATTR_TENSOR_DIMENSIONS, INTEGERS, Refused;
            CUDNN_ATTR_TENSOR_STRIDES, INTEGERS, Refused;
            CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, INTEGER, Refused;
            CUDNN_ATTR_TENSOR_IS_VIRTUAL, BOOLEAN, Is(0.0);
            CUDNN_ATTR_TENSOR_IS_BY_VALUE, BOOLEAN, Is(0.0);
            CUDNN_ATTR_TENSOR_VECTOR_COUNT, INTEGER, Is(1.0);
            CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION, INTEGER, Is(-1.0);
            CUDNN_ATTR_TENSOR_REORDERING_MODE, One(CUDNN_TYPE_TENSOR_REORDERING_MODE), Is(0.0);
        },
        CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR => entries! {
            CUDNN_ATTR_CONVOLUTION_COMP_TYPE, One(CUDNN_TYPE_DATA_TYPE), Refused;
            CUDNN_ATTR_CONVOLUTION_CONV_MODE, One(CUDNN_TYPE_CONVOLUTION_MODE), Refused;
            CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, INTEGER, Refused;
            CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, INTEGERS, Refused;
            CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, INTEGERS, Refused;
            CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, INTEGERS, Refused;
            CUDNN_ATTR_CONVOLUTION_DILATIONS, INTEGERS, Refused;
        },
        CUDNN_BACKEND_POINTWISE_DESCRIPTOR => entries! {
            CUDNN_ATTR_POINTWISE_MODE, One(CUDNN_TYPE_POINTWISE_MODE), Refused;
            CUDNN_ATTR_POINTWISE_MATH_PREC, One(CUDNN_TYPE_DATA_TYPE), Refused;
            CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, One(CUDNN_TYPE_NAN_PROPOGATION), Is(0.0);
            CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, Real, Is(0.0);
            CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, Real, Is(f64::INFINITY);
            CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, Real, Is(0.0);
            CUDNN_ATTR_POINTWISE_ELU_ALPHA, Real, Is(1.0);
            CUDNN_ATTR_POINTWISE_SOFTPLUS_BETA, Real, Is(1.0);
            CUDNN_ATTR_POINTWISE_SWISH_BETA, Real, Is(1.0);
            CUDNN_ATTR_POINTWISE_AXIS, INTEGER, Is(-1.0);
        },
        CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR => entries! {
            CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, Link(CUDNN_BACKEND_POINTWISE_DESCRIPTOR), Refused;
            CUDNN_ATTR_OPERATION_POINTWISE_XDESC, TENSOR, Refused;
            CUDNN_ATTR_OPERATION_POINTWISE_BDESC, TENSOR, Empty;
            CUDNN_ATTR_OPERATION_POINTWISE_YDESC, TENSOR, Refused;
            CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, Real, Is(1.0);
            CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, Real, Is(1.0);
        },
        CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR => entries! {
            CUDNN_ATTR_OPERATIONGRAPH_OPS, Links, Refused;
            CUDNN_ATTR_OPERATIONGRAPH_HANDLE, One(CUDNN_TYPE_HANDLE), Empty;
            CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT, INTEGER, Is(1.0);
            CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED, BOOLEAN, Is(0.0);
        },
        CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR => entries! {
            CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, GRAPH, Refused;
            CUDNN_ATTR_ENGINEHEUR_MODE, One(CUDNN_TYPE_HEUR_MODE), Refused;
            CUDNN_ATTR_ENGINEHEUR_SM_COUNT_TARGET, One(CUDNN_TYPE_INT32), Is(0.0);
            CUDNN_ATTR_ENGINEHEUR_RESULTS, Links, Empty;
        },
        CUDNN_BACKEND_ENGINE_DESCRIPTOR => entries! {
            CUDNN_ATTR_ENGINE_OPERATION_GRAPH, GRAPH, Refused;
            CUDNN_ATTR_ENGINE_GLOBAL_INDEX, INTEGER, Is(0.0);
            CUDNN_ATTR_ENGINE_SM_COUNT_TARGET, One(CUDNN_TYPE_INT32), Is(0.0);
            CUDNN_ATTR_ENGINE_KNOB_INFO, Links, Empty;
            CUDNN_ATTR_ENGINE_LAYOUT_INFO, Links, Empty;
            CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, Many(CUDNN_TYPE_NUMERICAL_NOTE), Empty;
            CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, Many(CUDNN_TYPE_BEHAVIOR_NOTE), Empty;
        },
        CUDNN_BACKEND_ENGINECFG_DESCRIPTOR => entries! {
            CUDNN_ATTR_ENGINECFG_ENGINE, Link(CUDNN_BACKEND_ENGINE_DESCRIPTOR), Refused;
            CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, Links, Empty;
            CUDNN_ATTR_ENGINECFG_INTERMEDIATE_INFO, Links, Empty;
            CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, INTEGER, Is(0.0);
            CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED, One(CUDNN_TYPE_INT32), Is(0.0);
        },
        CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR => entries! {
            CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, Link(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR), Empty;
            CUDNN_ATTR_EXECUTION_PLAN_HANDLE, One(CUDNN_TYPE_HANDLE), Empty;
            CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, INTEGER, Is(0.0);
            CUDNN_ATTR_EXECUTION_PLAN_COMPUTED_INTERMEDIATE_UIDS, INTEGERS, Empty;
            CUDNN_ATTR_EXECUTION_PLAN_RUN_ONLY_INTERMEDIATE_UIDS, INTEGERS, Empty;
        },
        CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR => entries! {
            CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, INTEGERS, Refused;
            CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, Many(CUDNN_TYPE_VOID_PTR), Refused;
            CUDNN_ATTR_VARIANT_PACK_WORKSPACE, One(CUDNN_TYPE_VOID_PTR), Is(0.0);
        },
        // Programs make these to be filled in, before they learn that the engine has none.
        CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR
        | CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR
        | CUDNN_BACKEND_LAYOUT_INFO_DESCRIPTOR
        | CUDNN_BACKEND_INTERMEDIATE_INFO_DESCRIPTOR => Vec::new(),
        _ if kind.name().is_some() => return Err(lacking(format_args!("{kind:?}"))),
        _ => return Err(CUDNN_STATUS_ALLOC_FAILED),
    })
}

pub fn entry(kind: Kind, name: Attribute) -> Result<Entry> {
    let entries = entries(kind)?;
    // The attributes of one kind are numbered together.
    let is_near = || name.name().is_some() && entries.iter().any(|entry| entry.name.0.abs_diff(name.0) < 16);
    let missing = || if is_near() { lacking(format_args!("{name:?}")) } else { CUDNN_STATUS_BAD_PARAM };
    entries.iter().copied().find(|entry| entry.name == name).ok_or_else(missing)
}

impl Entry {
    pub fn check_type(&self, given: Type) -> Result {
        let is_right = match self.holds {
            One(ty) | Many(ty) => given == ty,
            Real => matches!(given, CUDNN_TYPE_FLOAT | CUDNN_TYPE_DOUBLE),
            Link(_) | Links => given == CUDNN_TYPE_BACKEND_DESCRIPTOR,
        };
        ensure(is_right, CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE)
    }

    pub fn check_count(&self, count: i64) -> Result<usize> {
        let is_list = matches!(self.holds, Many(_) | Links);
        require(count == 1 || is_list && (0..=MOST_VALUES).contains(&count)).map(|()| count as usize)
    }

    pub fn check_kind(&self, given: Kind) -> Result {
        require(!matches!(self.holds, Link(kind) if kind != given))
    }

    pub fn is_real(&self) -> bool {
        matches!(self.holds, Real)
    }
}
