//! What depends on the CPU.

use crate::Target;

/// The targets that this CPU can run, narrowest first.
#[cfg(target_arch = "x86_64")]
pub fn targets() -> impl Iterator<Item = Target> {
    macro_rules! has {
        ($($feature:tt),*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    let avx2 = has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt", "movbe");
    let avx512 = avx2 && has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl");
    [(Target::Avx2, avx2), (Target::Avx512, avx512)].into_iter().filter_map(|(target, usable)| usable.then_some(target))
}

#[cfg(target_arch = "aarch64")]
pub fn targets() -> impl Iterator<Item = Target> {
    std::arch::is_aarch64_feature_detected!("lse").then_some(Target::Neon).into_iter()
}

/// The CPU's family, model and stepping, where code is tuned for those. Asking is slow in a virtual machine.
pub fn model() -> u32 {
    #[cfg(target_arch = "x86_64")]
    return {
        static MODEL: std::sync::OnceLock<u32> = std::sync::OnceLock::new();
        *MODEL.get_or_init(|| std::arch::x86_64::__cpuid(1).eax)
    };
    #[cfg(target_arch = "aarch64")]
    0
}
