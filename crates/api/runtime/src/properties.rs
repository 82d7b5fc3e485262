//! A device's properties, gathered from its attributes.

use std::cmp::Reverse;

use warpline_abi::*;
use warpline_client::Device;

use crate::{Result, context};

pub fn cudaGetDeviceProperties(output: Out<cudaDeviceProp>, ordinal: i32) -> Result {
    output.write(properties(context::device(ordinal)?)?);
    Ok(())
}

/// Picks the first device that meets the most wishes.
pub fn cudaChooseDevice(chosen: Out<i32>, wanted: &cudaDeviceProp) -> Result {
    let score = |ordinal| {
        let found = properties(Device(ordinal))?;
        let wishes = [
            found.name == wanted.name,
            (found.major, found.minor) >= (wanted.major, wanted.minor),
            found.totalGlobalMem >= wanted.totalGlobalMem,
            found.multiProcessorCount >= wanted.multiProcessorCount,
        ];
        Ok((wishes.into_iter().filter(|&met| met).count(), Reverse(ordinal)))
    };
    let scores = (0..context::initialise()? as i32).map(score).collect::<Result<Vec<_>>>()?;
    let (_, Reverse(best)) = scores.into_iter().max().ok_or(cudaErrorNoDevice)?;
    chosen.write(best);
    Ok(())
}

pub fn properties(device: Device) -> Result<cudaDeviceProp> {
    let get = |attribute| device.attribute(attribute);
    Ok(cudaDeviceProp {
        name: device.name()?,
        uuid: device.uuid()?,
        totalGlobalMem: device.total_memory()?,
        sharedMemPerBlock: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)? as usize,
        regsPerBlock: get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
        warpSize: get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        memPitch: get(CU_DEVICE_ATTRIBUTE_MAX_PITCH)? as usize,
        maxThreadsPerBlock: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        maxThreadsDim: [
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ],
        maxGridSize: [
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ],
        totalConstMem: get(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)? as usize,
        major: get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
        minor: get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        textureAlignment: get(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)? as usize,
        texturePitchAlignment: get(CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)? as usize,
        multiProcessorCount: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        integrated: get(CU_DEVICE_ATTRIBUTE_INTEGRATED)?,
        canMapHostMemory: get(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY)?,
        maxTexture1D: get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH)?,
        maxTexture1DMipmap: get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH)?,
        maxTexture2D: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT)?,
        ],
        maxTexture2DMipmap: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT)?,
        ],
        maxTexture2DLinear: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH)?,
        ],
        maxTexture2DGather: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_GATHER_HEIGHT)?,
        ],
        maxTexture3D: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH)?,
        ],
        maxTexture3DAlt: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_HEIGHT_ALTERNATE)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_DEPTH_ALTERNATE)?,
        ],
        maxTextureCubemap: get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH)?,
        maxTexture1DLayered: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LAYERED_LAYERS)?,
        ],
        maxTexture2DLayered: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_HEIGHT)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS)?,
        ],
        maxTextureCubemapLayered: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_LAYERED_LAYERS)?,
        ],
        maxSurface1D: get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH)?,
        maxSurface2D: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT)?,
        ],
        maxSurface3D: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH)?,
        ],
        maxSurface1DLayered: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_LAYERS)?,
        ],
        maxSurface2DLayered: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS)?,
        ],
        maxSurfaceCubemap: get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH)?,
        maxSurfaceCubemapLayered: [
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH)?,
            get(CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS)?,
        ],
        surfaceAlignment: get(CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT)? as usize,
        concurrentKernels: get(CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS)?,
        ECCEnabled: get(CU_DEVICE_ATTRIBUTE_ECC_ENABLED)?,
        pciBusID: get(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
        pciDeviceID: get(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
        pciDomainID: get(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
        tccDriver: get(CU_DEVICE_ATTRIBUTE_TCC_DRIVER)?,
        asyncEngineCount: get(CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT)?,
        unifiedAddressing: get(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)?,
        memoryBusWidth: get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?,
        l2CacheSize: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
        persistingL2CacheMaxSize: get(CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE)?,
        maxThreadsPerMultiProcessor: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        streamPrioritiesSupported: get(CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED)?,
        globalL1CacheSupported: get(CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED)?,
        localL1CacheSupported: get(CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED)?,
        sharedMemPerMultiprocessor: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)? as usize,
        regsPerMultiprocessor: get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
        managedMemory: get(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY)?,
        isMultiGpuBoard: get(CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD)?,
        multiGpuBoardGroupID: get(CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID)?,
        hostNativeAtomicSupported: get(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED)?,
        pageableMemoryAccess: get(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)?,
        concurrentManagedAccess: get(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)?,
        computePreemptionSupported: get(CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED)?,
        canUseHostPointerForRegisteredMem: get(CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)?,
        cooperativeLaunch: get(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)?,
        sharedMemPerBlockOptin: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
        pageableMemoryAccessUsesHostPageTables: get(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES)?,
        directManagedMemAccessFromHost: get(CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST)?,
        maxBlocksPerMultiProcessor: get(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
        accessPolicyMaxWindowSize: get(CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE)?,
        reservedSharedMemPerBlock: get(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)? as usize,
        hostRegisterSupported: get(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED)?,
        sparseCudaArraySupported: get(CU_DEVICE_ATTRIBUTE_SPARSE_CUDA_ARRAY_SUPPORTED)?,
        hostRegisterReadOnlySupported: get(CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED)?,
        timelineSemaphoreInteropSupported: get(CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED)?,
        memoryPoolsSupported: get(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?,
        gpuDirectRDMASupported: get(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED)?,
        gpuDirectRDMAFlushWritesOptions: get(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS)? as u32,
        gpuDirectRDMAWritesOrdering: get(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING)?,
        memoryPoolSupportedHandleTypes: get(CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES)? as u32,
        deferredMappingCudaArraySupported: get(CU_DEVICE_ATTRIBUTE_DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED)?,
        ipcEventSupported: get(CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED)?,
        clusterLaunch: get(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)?,
        unifiedFunctionPointers: get(CU_DEVICE_ATTRIBUTE_UNIFIED_FUNCTION_POINTERS)?,
        deviceNumaConfig: get(CU_DEVICE_ATTRIBUTE_NUMA_CONFIG)?,
        deviceNumaId: get(CU_DEVICE_ATTRIBUTE_NUMA_ID)?,
        mpsEnabled: get(CU_DEVICE_ATTRIBUTE_MPS_ENABLED)?,
        hostNumaId: get(CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID)?,
        gpuPciDeviceID: get(CU_DEVICE_ATTRIBUTE_GPU_PCI_DEVICE_ID)? as u32,
        gpuPciSubsystemID: get(CU_DEVICE_ATTRIBUTE_GPU_PCI_SUBSYSTEM_ID)? as u32,
        hostNumaMultinodeIpcSupported: get(CU_DEVICE_ATTRIBUTE_HOST_NUMA_MULTINODE_IPC_SUPPORTED)?,
        ..Default::default()
    })
}
