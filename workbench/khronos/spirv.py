"""SPIR-V 1.6 revision 7. Written by scripts/khronos_tables.py. Do not edit it."""

MAGIC = 0x07230203


class Op:
    Nop = 0
    Undef = 1
    SourceContinued = 2
    Source = 3
    SourceExtension = 4
    Name = 5
    MemberName = 6
    String = 7
    Line = 8
    Extension = 10
    ExtInstImport = 11
    ExtInst = 12
    MemoryModel = 14
    EntryPoint = 15
    ExecutionMode = 16
    Capability = 17
    TypeVoid = 19
    TypeBool = 20
    TypeInt = 21
    TypeFloat = 22
    TypeVector = 23
    TypeMatrix = 24
    TypeImage = 25
    TypeSampler = 26
    TypeSampledImage = 27
    TypeArray = 28
    TypeRuntimeArray = 29
    TypeStruct = 30
    TypeOpaque = 31
    TypePointer = 32
    TypeFunction = 33
    TypeEvent = 34
    TypeDeviceEvent = 35
    TypeReserveId = 36
    TypeQueue = 37
    TypePipe = 38
    TypeForwardPointer = 39
    ConstantTrue = 41
    ConstantFalse = 42
    Constant = 43
    ConstantComposite = 44
    ConstantSampler = 45
    ConstantNull = 46
    SpecConstantTrue = 48
    SpecConstantFalse = 49
    SpecConstant = 50
    SpecConstantComposite = 51
    SpecConstantOp = 52
    Function = 54
    FunctionParameter = 55
    FunctionEnd = 56
    FunctionCall = 57
    Variable = 59
    ImageTexelPointer = 60
    Load = 61
    Store = 62
    CopyMemory = 63
    CopyMemorySized = 64
    AccessChain = 65
    InBoundsAccessChain = 66
    PtrAccessChain = 67
    ArrayLength = 68
    GenericPtrMemSemantics = 69
    InBoundsPtrAccessChain = 70
    Decorate = 71
    MemberDecorate = 72
    DecorationGroup = 73
    GroupDecorate = 74
    GroupMemberDecorate = 75
    VectorExtractDynamic = 77
    VectorInsertDynamic = 78
    VectorShuffle = 79
    CompositeConstruct = 80
    CompositeExtract = 81
    CompositeInsert = 82
    CopyObject = 83
    Transpose = 84
    SampledImage = 86
    ImageSampleImplicitLod = 87
    ImageSampleExplicitLod = 88
    ImageSampleDrefImplicitLod = 89
    ImageSampleDrefExplicitLod = 90
    ImageSampleProjImplicitLod = 91
    ImageSampleProjExplicitLod = 92
    ImageSampleProjDrefImplicitLod = 93
    ImageSampleProjDrefExplicitLod = 94
    ImageFetch = 95
    ImageGather = 96
    ImageDrefGather = 97
    ImageRead = 98
    ImageWrite = 99
    Image = 100
    ImageQueryFormat = 101
    ImageQueryOrder = 102
    ImageQuerySizeLod = 103
    ImageQuerySize = 104
    ImageQueryLod = 105
    ImageQueryLevels = 106
    ImageQuerySamples = 107
    ConvertFToU = 109
    ConvertFToS = 110
    ConvertSToF = 111
    ConvertUToF = 112
    UConvert = 113
    SConvert = 114
    FConvert = 115
    QuantizeToF16 = 116
    ConvertPtrToU = 117
    SatConvertSToU = 118
    SatConvertUToS = 119
    ConvertUToPtr = 120
    PtrCastToGeneric = 121
    GenericCastToPtr = 122
    GenericCastToPtrExplicit = 123
    Bitcast = 124
    SNegate = 126
    FNegate = 127
    IAdd = 128
    FAdd = 129
    ISub = 130
    FSub = 131
    IMul = 132
    FMul = 133
    UDiv = 134
    SDiv = 135
    FDiv = 136
    UMod = 137
    SRem = 138
    SMod = 139
    FRem = 140
    FMod = 141
    VectorTimesScalar = 142
    MatrixTimesScalar = 143
    VectorTimesMatrix = 144
    MatrixTimesVector = 145
    MatrixTimesMatrix = 146
    OuterProduct = 147
    Dot = 148
    IAddCarry = 149
    ISubBorrow = 150
    UMulExtended = 151
    SMulExtended = 152
    Any = 154
    All = 155
    IsNan = 156
    IsInf = 157
    IsFinite = 158
    IsNormal = 159
    SignBitSet = 160
    LessOrGreater = 161
    Ordered = 162
    Unordered = 163
    LogicalEqual = 164
    LogicalNotEqual = 165
    LogicalOr = 166
    LogicalAnd = 167
    LogicalNot = 168
    Select = 169
    IEqual = 170
    INotEqual = 171
    UGreaterThan = 172
    SGreaterThan = 173
    UGreaterThanEqual = 174
    SGreaterThanEqual = 175
    ULessThan = 176
    SLessThan = 177
    ULessThanEqual = 178
    SLessThanEqual = 179
    FOrdEqual = 180
    FUnordEqual = 181
    FOrdNotEqual = 182
    FUnordNotEqual = 183
    FOrdLessThan = 184
    FUnordLessThan = 185
    FOrdGreaterThan = 186
    FUnordGreaterThan = 187
    FOrdLessThanEqual = 188
    FUnordLessThanEqual = 189
    FOrdGreaterThanEqual = 190
    FUnordGreaterThanEqual = 191
    ShiftRightLogical = 194
    ShiftRightArithmetic = 195
    ShiftLeftLogical = 196
    BitwiseOr = 197
    BitwiseXor = 198
    BitwiseAnd = 199
    Not = 200
    BitFieldInsert = 201
    BitFieldSExtract = 202
    BitFieldUExtract = 203
    BitReverse = 204
    BitCount = 205
    DPdx = 207
    DPdy = 208
    Fwidth = 209
    DPdxFine = 210
    DPdyFine = 211
    FwidthFine = 212
    DPdxCoarse = 213
    DPdyCoarse = 214
    FwidthCoarse = 215
    EmitVertex = 218
    EndPrimitive = 219
    EmitStreamVertex = 220
    EndStreamPrimitive = 221
    ControlBarrier = 224
    MemoryBarrier = 225
    AtomicLoad = 227
    AtomicStore = 228
    AtomicExchange = 229
    AtomicCompareExchange = 230
    AtomicCompareExchangeWeak = 231
    AtomicIIncrement = 232
    AtomicIDecrement = 233
    AtomicIAdd = 234
    AtomicISub = 235
    AtomicSMin = 236
    AtomicUMin = 237
    AtomicSMax = 238
    AtomicUMax = 239
    AtomicAnd = 240
    AtomicOr = 241
    AtomicXor = 242
    Phi = 245
    LoopMerge = 246
    SelectionMerge = 247
    Label = 248
    Branch = 249
    BranchConditional = 250
    Switch = 251
    Kill = 252
    Return = 253
    ReturnValue = 254
    Unreachable = 255
    LifetimeStart = 256
    LifetimeStop = 257
    GroupAsyncCopy = 259
    GroupWaitEvents = 260
    GroupAll = 261
    GroupAny = 262
    GroupBroadcast = 263
    GroupIAdd = 264
    GroupFAdd = 265
    GroupFMin = 266
    GroupUMin = 267
    GroupSMin = 268
    GroupFMax = 269
    GroupUMax = 270
    GroupSMax = 271
    ReadPipe = 274
    WritePipe = 275
    ReservedReadPipe = 276
    ReservedWritePipe = 277
    ReserveReadPipePackets = 278
    ReserveWritePipePackets = 279
    CommitReadPipe = 280
    CommitWritePipe = 281
    IsValidReserveId = 282
    GetNumPipePackets = 283
    GetMaxPipePackets = 284
    GroupReserveReadPipePackets = 285
    GroupReserveWritePipePackets = 286
    GroupCommitReadPipe = 287
    GroupCommitWritePipe = 288
    EnqueueMarker = 291
    EnqueueKernel = 292
    GetKernelNDrangeSubGroupCount = 293
    GetKernelNDrangeMaxSubGroupSize = 294
    GetKernelWorkGroupSize = 295
    GetKernelPreferredWorkGroupSizeMultiple = 296
    RetainEvent = 297
    ReleaseEvent = 298
    CreateUserEvent = 299
    IsValidEvent = 300
    SetUserEventStatus = 301
    CaptureEventProfilingInfo = 302
    GetDefaultQueue = 303
    BuildNDRange = 304
    ImageSparseSampleImplicitLod = 305
    ImageSparseSampleExplicitLod = 306
    ImageSparseSampleDrefImplicitLod = 307
    ImageSparseSampleDrefExplicitLod = 308
    ImageSparseSampleProjImplicitLod = 309
    ImageSparseSampleProjExplicitLod = 310
    ImageSparseSampleProjDrefImplicitLod = 311
    ImageSparseSampleProjDrefExplicitLod = 312
    ImageSparseFetch = 313
    ImageSparseGather = 314
    ImageSparseDrefGather = 315
    ImageSparseTexelsResident = 316
    NoLine = 317
    AtomicFlagTestAndSet = 318
    AtomicFlagClear = 319
    ImageSparseRead = 320
    SizeOf = 321
    TypePipeStorage = 322
    ConstantPipeStorage = 323
    CreatePipeFromPipeStorage = 324
    GetKernelLocalSizeForSubgroupCount = 325
    GetKernelMaxNumSubgroups = 326
    TypeNamedBarrier = 327
    NamedBarrierInitialize = 328
    MemoryNamedBarrier = 329
    ModuleProcessed = 330
    ExecutionModeId = 331
    DecorateId = 332
    GroupNonUniformElect = 333
    GroupNonUniformAll = 334
    GroupNonUniformAny = 335
    GroupNonUniformAllEqual = 336
    GroupNonUniformBroadcast = 337
    GroupNonUniformBroadcastFirst = 338
    GroupNonUniformBallot = 339
    GroupNonUniformInverseBallot = 340
    GroupNonUniformBallotBitExtract = 341
    GroupNonUniformBallotBitCount = 342
    GroupNonUniformBallotFindLSB = 343
    GroupNonUniformBallotFindMSB = 344
    GroupNonUniformShuffle = 345
    GroupNonUniformShuffleXor = 346
    GroupNonUniformShuffleUp = 347
    GroupNonUniformShuffleDown = 348
    GroupNonUniformIAdd = 349
    GroupNonUniformFAdd = 350
    GroupNonUniformIMul = 351
    GroupNonUniformFMul = 352
    GroupNonUniformSMin = 353
    GroupNonUniformUMin = 354
    GroupNonUniformFMin = 355
    GroupNonUniformSMax = 356
    GroupNonUniformUMax = 357
    GroupNonUniformFMax = 358
    GroupNonUniformBitwiseAnd = 359
    GroupNonUniformBitwiseOr = 360
    GroupNonUniformBitwiseXor = 361
    GroupNonUniformLogicalAnd = 362
    GroupNonUniformLogicalOr = 363
    GroupNonUniformLogicalXor = 364
    GroupNonUniformQuadBroadcast = 365
    GroupNonUniformQuadSwap = 366
    CopyLogical = 400
    PtrEqual = 401
    PtrNotEqual = 402
    PtrDiff = 403
    ColorAttachmentReadEXT = 4160
    DepthAttachmentReadEXT = 4161
    StencilAttachmentReadEXT = 4162
    TypeTensorARM = 4163
    TensorReadARM = 4164
    TensorWriteARM = 4165
    TensorQuerySizeARM = 4166
    GraphConstantARM = 4181
    GraphEntryPointARM = 4182
    GraphARM = 4183
    GraphInputARM = 4184
    GraphSetOutputARM = 4185
    GraphEndARM = 4186
    TypeGraphARM = 4190
    BitcastExtractEXT = 4195
    TerminateInvocation = 4416
    TypeUntypedPointerKHR = 4417
    UntypedVariableKHR = 4418
    UntypedAccessChainKHR = 4419
    UntypedInBoundsAccessChainKHR = 4420
    SubgroupBallotKHR = 4421
    SubgroupFirstInvocationKHR = 4422
    UntypedPtrAccessChainKHR = 4423
    UntypedInBoundsPtrAccessChainKHR = 4424
    UntypedArrayLengthKHR = 4425
    UntypedPrefetchKHR = 4426
    FmaKHR = 4427
    SubgroupAllKHR = 4428
    SubgroupAnyKHR = 4429
    SubgroupAllEqualKHR = 4430
    GroupNonUniformRotateKHR = 4431
    SubgroupReadInvocationKHR = 4432
    ExtInstWithForwardRefsKHR = 4433
    UntypedGroupAsyncCopyKHR = 4434
    TraceRayKHR = 4445
    ExecuteCallableKHR = 4446
    ConvertUToAccelerationStructureKHR = 4447
    IgnoreIntersectionKHR = 4448
    TerminateRayKHR = 4449
    SDot = 4450
    UDot = 4451
    SUDot = 4452
    SDotAccSat = 4453
    UDotAccSat = 4454
    SUDotAccSat = 4455
    TypeCooperativeMatrixKHR = 4456
    CooperativeMatrixLoadKHR = 4457
    CooperativeMatrixStoreKHR = 4458
    CooperativeMatrixMulAddKHR = 4459
    CooperativeMatrixLengthKHR = 4460
    ConstantCompositeReplicateEXT = 4461
    SpecConstantCompositeReplicateEXT = 4462
    CompositeConstructReplicateEXT = 4463
    TypeRayQueryKHR = 4472
    RayQueryInitializeKHR = 4473
    RayQueryTerminateKHR = 4474
    RayQueryGenerateIntersectionKHR = 4475
    RayQueryConfirmIntersectionKHR = 4476
    RayQueryProceedKHR = 4477
    RayQueryGetIntersectionTypeKHR = 4479
    ImageSampleWeightedQCOM = 4480
    ImageBoxFilterQCOM = 4481
    ImageBlockMatchSSDQCOM = 4482
    ImageBlockMatchSADQCOM = 4483
    BitCastArrayQCOM = 4497
    ImageBlockMatchWindowSSDQCOM = 4500
    ImageBlockMatchWindowSADQCOM = 4501
    ImageBlockMatchGatherSSDQCOM = 4502
    ImageBlockMatchGatherSADQCOM = 4503
    CompositeConstructCoopMatQCOM = 4540
    CompositeExtractCoopMatQCOM = 4541
    ExtractSubArrayQCOM = 4542
    ImageGatherQCOM = 4545
    GroupIAddNonUniformAMD = 5000
    GroupFAddNonUniformAMD = 5001
    GroupFMinNonUniformAMD = 5002
    GroupUMinNonUniformAMD = 5003
    GroupSMinNonUniformAMD = 5004
    GroupFMaxNonUniformAMD = 5005
    GroupUMaxNonUniformAMD = 5006
    GroupSMaxNonUniformAMD = 5007
    FragmentMaskFetchAMD = 5011
    FragmentFetchAMD = 5012
    ReadClockKHR = 5056
    AllocateNodePayloadsAMDX = 5074
    EnqueueNodePayloadsAMDX = 5075
    TypeNodePayloadArrayAMDX = 5076
    FinishWritingNodePayloadAMDX = 5078
    NodePayloadArrayLengthAMDX = 5090
    IsNodePayloadValidAMDX = 5101
    ConstantStringAMDX = 5103
    SpecConstantStringAMDX = 5104
    GroupNonUniformQuadAllKHR = 5110
    GroupNonUniformQuadAnyKHR = 5111
    TypeBufferEXT = 5115
    BufferPointerEXT = 5119
    AbortKHR = 5121
    UntypedImageTexelPointerEXT = 5126
    MemberDecorateIdEXT = 5127
    ConstantSizeOfEXT = 5129
    ConstantDataKHR = 5147
    SpecConstantDataKHR = 5148
    PoisonKHR = 5158
    FreezeKHR = 5159
    HitObjectRecordHitMotionNV = 5249
    HitObjectRecordHitWithIndexMotionNV = 5250
    HitObjectRecordMissMotionNV = 5251
    HitObjectGetWorldToObjectNV = 5252
    HitObjectGetObjectToWorldNV = 5253
    HitObjectGetObjectRayDirectionNV = 5254
    HitObjectGetObjectRayOriginNV = 5255
    HitObjectTraceRayMotionNV = 5256
    HitObjectGetShaderRecordBufferHandleNV = 5257
    HitObjectGetShaderBindingTableRecordIndexNV = 5258
    HitObjectRecordEmptyNV = 5259
    HitObjectTraceRayNV = 5260
    HitObjectRecordHitNV = 5261
    HitObjectRecordHitWithIndexNV = 5262
    HitObjectRecordMissNV = 5263
    HitObjectExecuteShaderNV = 5264
    HitObjectGetCurrentTimeNV = 5265
    HitObjectGetAttributesNV = 5266
    HitObjectGetHitKindNV = 5267
    HitObjectGetPrimitiveIndexNV = 5268
    HitObjectGetGeometryIndexNV = 5269
    HitObjectGetInstanceIdNV = 5270
    HitObjectGetInstanceCustomIndexNV = 5271
    HitObjectGetWorldRayDirectionNV = 5272
    HitObjectGetWorldRayOriginNV = 5273
    HitObjectGetRayTMaxNV = 5274
    HitObjectGetRayTMinNV = 5275
    HitObjectIsEmptyNV = 5276
    HitObjectIsHitNV = 5277
    HitObjectIsMissNV = 5278
    ReorderThreadWithHitObjectNV = 5279
    ReorderThreadWithHintNV = 5280
    TypeHitObjectNV = 5281
    ImageSampleFootprintNV = 5283
    TypeVectorIdEXT = 5288
    CooperativeVectorMatrixMulNV = 5289
    CooperativeVectorOuterProductAccumulateNV = 5290
    CooperativeVectorReduceSumAccumulateNV = 5291
    CooperativeVectorMatrixMulAddNV = 5292
    CooperativeMatrixConvertUseEXT = 5293
    EmitMeshTasksEXT = 5294
    SetMeshOutputsEXT = 5295
    GroupNonUniformPartitionEXT = 5296
    WritePackedPrimitiveIndices4x8NV = 5299
    FetchMicroTriangleVertexPositionNV = 5300
    FetchMicroTriangleVertexBarycentricNV = 5301
    CooperativeVectorLoadNV = 5302
    CooperativeVectorStoreNV = 5303
    HitObjectRecordFromQueryEXT = 5304
    HitObjectRecordMissEXT = 5305
    HitObjectRecordMissMotionEXT = 5306
    HitObjectGetIntersectionTriangleVertexPositionsEXT = 5307
    HitObjectGetRayFlagsEXT = 5308
    HitObjectSetShaderBindingTableRecordIndexEXT = 5309
    HitObjectReorderExecuteShaderEXT = 5310
    HitObjectTraceReorderExecuteEXT = 5311
    HitObjectTraceMotionReorderExecuteEXT = 5312
    TypeHitObjectEXT = 5313
    ReorderThreadWithHintEXT = 5314
    ReorderThreadWithHitObjectEXT = 5315
    HitObjectTraceRayEXT = 5316
    HitObjectTraceRayMotionEXT = 5317
    HitObjectRecordEmptyEXT = 5318
    HitObjectExecuteShaderEXT = 5319
    HitObjectGetCurrentTimeEXT = 5320
    HitObjectGetAttributesEXT = 5321
    HitObjectGetHitKindEXT = 5322
    HitObjectGetPrimitiveIndexEXT = 5323
    HitObjectGetGeometryIndexEXT = 5324
    HitObjectGetInstanceIdEXT = 5325
    HitObjectGetInstanceCustomIndexEXT = 5326
    HitObjectGetObjectRayOriginEXT = 5327
    HitObjectGetObjectRayDirectionEXT = 5328
    HitObjectGetWorldRayDirectionEXT = 5329
    HitObjectGetWorldRayOriginEXT = 5330
    HitObjectGetObjectToWorldEXT = 5331
    HitObjectGetWorldToObjectEXT = 5332
    HitObjectGetRayTMaxEXT = 5333
    ReportIntersectionKHR = 5334
    IgnoreIntersectionNV = 5335
    TerminateRayNV = 5336
    TraceNV = 5337
    TraceMotionNV = 5338
    TraceRayMotionNV = 5339
    RayQueryGetIntersectionTriangleVertexPositionsKHR = 5340
    TypeAccelerationStructureKHR = 5341
    ExecuteCallableNV = 5344
    RayQueryGetIntersectionClusterIdNV = 5345
    HitObjectGetClusterIdNV = 5346
    HitObjectGetRayTMinEXT = 5347
    HitObjectGetShaderBindingTableRecordIndexEXT = 5348
    HitObjectGetShaderRecordBufferHandleEXT = 5349
    HitObjectIsEmptyEXT = 5350
    HitObjectIsHitEXT = 5351
    HitObjectIsMissEXT = 5352
    TypeCooperativeMatrixNV = 5358
    CooperativeMatrixLoadNV = 5359
    CooperativeMatrixStoreNV = 5360
    CooperativeMatrixMulAddNV = 5361
    CooperativeMatrixLengthNV = 5362
    CooperativeMatrixGetCoordinateEXT = 5363
    BeginInvocationInterlockEXT = 5364
    EndInvocationInterlockEXT = 5365
    CooperativeMatrixReduceEXT = 5366
    CooperativeMatrixLoadTensorNV = 5367
    CooperativeMatrixStoreTensorNV = 5368
    CooperativeMatrixPerElementOpEXT = 5369
    TypeTensorLayoutNV = 5370
    TypeTensorViewNV = 5371
    CreateTensorLayoutNV = 5372
    TensorLayoutSetDimensionNV = 5373
    TensorLayoutSetStrideNV = 5374
    TensorLayoutSliceNV = 5375
    TensorLayoutSetClampValueNV = 5376
    CreateTensorViewNV = 5377
    TensorViewSetDimensionNV = 5378
    TensorViewSetStrideNV = 5379
    DemoteToHelperInvocation = 5380
    IsHelperInvocationEXT = 5381
    TensorViewSetClipNV = 5382
    TensorLayoutSetBlockSizeNV = 5384
    CooperativeMatrixTransposeNV = 5390
    ConvertUToImageNV = 5391
    ConvertUToSamplerNV = 5392
    ConvertImageToUNV = 5393
    ConvertSamplerToUNV = 5394
    ConvertUToSampledImageNV = 5395
    ConvertSampledImageToUNV = 5396
    SamplerImageAddressingModeNV = 5397
    RawAccessChainNV = 5398
    RayQueryGetIntersectionSpherePositionNV = 5427
    RayQueryGetIntersectionSphereRadiusNV = 5428
    RayQueryGetIntersectionLSSPositionsNV = 5429
    RayQueryGetIntersectionLSSRadiiNV = 5430
    RayQueryGetIntersectionLSSHitValueNV = 5431
    HitObjectGetSpherePositionNV = 5432
    HitObjectGetSphereRadiusNV = 5433
    HitObjectGetLSSPositionsNV = 5434
    HitObjectGetLSSRadiiNV = 5435
    HitObjectIsSphereHitNV = 5436
    HitObjectIsLSSHitNV = 5437
    RayQueryIsSphereHitNV = 5438
    RayQueryIsLSSHitNV = 5439
    SubgroupShuffleINTEL = 5571
    SubgroupShuffleDownINTEL = 5572
    SubgroupShuffleUpINTEL = 5573
    SubgroupShuffleXorINTEL = 5574
    SubgroupBlockReadINTEL = 5575
    SubgroupBlockWriteINTEL = 5576
    SubgroupImageBlockReadINTEL = 5577
    SubgroupImageBlockWriteINTEL = 5578
    SubgroupImageMediaBlockReadINTEL = 5580
    SubgroupImageMediaBlockWriteINTEL = 5581
    UCountLeadingZerosINTEL = 5585
    UCountTrailingZerosINTEL = 5586
    AbsISubINTEL = 5587
    AbsUSubINTEL = 5588
    IAddSatINTEL = 5589
    UAddSatINTEL = 5590
    IAverageINTEL = 5591
    UAverageINTEL = 5592
    IAverageRoundedINTEL = 5593
    UAverageRoundedINTEL = 5594
    ISubSatINTEL = 5595
    USubSatINTEL = 5596
    IMul32x16INTEL = 5597
    UMul32x16INTEL = 5598
    ConstantFunctionPointerINTEL = 5600
    FunctionPointerCallINTEL = 5601
    AsmTargetINTEL = 5609
    AsmINTEL = 5610
    AsmCallINTEL = 5611
    AtomicFMinEXT = 5614
    AtomicFMaxEXT = 5615
    AssumeTrueKHR = 5630
    ExpectKHR = 5631
    DecorateString = 5632
    MemberDecorateString = 5633
    VmeImageINTEL = 5699
    TypeVmeImageINTEL = 5700
    TypeAvcImePayloadINTEL = 5701
    TypeAvcRefPayloadINTEL = 5702
    TypeAvcSicPayloadINTEL = 5703
    TypeAvcMcePayloadINTEL = 5704
    TypeAvcMceResultINTEL = 5705
    TypeAvcImeResultINTEL = 5706
    TypeAvcImeResultSingleReferenceStreamoutINTEL = 5707
    TypeAvcImeResultDualReferenceStreamoutINTEL = 5708
    TypeAvcImeSingleReferenceStreaminINTEL = 5709
    TypeAvcImeDualReferenceStreaminINTEL = 5710
    TypeAvcRefResultINTEL = 5711
    TypeAvcSicResultINTEL = 5712
    SubgroupAvcMceGetDefaultInterBaseMultiReferencePenaltyINTEL = 5713
    SubgroupAvcMceSetInterBaseMultiReferencePenaltyINTEL = 5714
    SubgroupAvcMceGetDefaultInterShapePenaltyINTEL = 5715
    SubgroupAvcMceSetInterShapePenaltyINTEL = 5716
    SubgroupAvcMceGetDefaultInterDirectionPenaltyINTEL = 5717
    SubgroupAvcMceSetInterDirectionPenaltyINTEL = 5718
    SubgroupAvcMceGetDefaultIntraLumaShapePenaltyINTEL = 5719
    SubgroupAvcMceGetDefaultInterMotionVectorCostTableINTEL = 5720
    SubgroupAvcMceGetDefaultHighPenaltyCostTableINTEL = 5721
    SubgroupAvcMceGetDefaultMediumPenaltyCostTableINTEL = 5722
    SubgroupAvcMceGetDefaultLowPenaltyCostTableINTEL = 5723
    SubgroupAvcMceSetMotionVectorCostFunctionINTEL = 5724
    SubgroupAvcMceGetDefaultIntraLumaModePenaltyINTEL = 5725
    SubgroupAvcMceGetDefaultNonDcLumaIntraPenaltyINTEL = 5726
    SubgroupAvcMceGetDefaultIntraChromaModeBasePenaltyINTEL = 5727
    SubgroupAvcMceSetAcOnlyHaarINTEL = 5728
    SubgroupAvcMceSetSourceInterlacedFieldPolarityINTEL = 5729
    SubgroupAvcMceSetSingleReferenceInterlacedFieldPolarityINTEL = 5730
    SubgroupAvcMceSetDualReferenceInterlacedFieldPolaritiesINTEL = 5731
    SubgroupAvcMceConvertToImePayloadINTEL = 5732
    SubgroupAvcMceConvertToImeResultINTEL = 5733
    SubgroupAvcMceConvertToRefPayloadINTEL = 5734
    SubgroupAvcMceConvertToRefResultINTEL = 5735
    SubgroupAvcMceConvertToSicPayloadINTEL = 5736
    SubgroupAvcMceConvertToSicResultINTEL = 5737
    SubgroupAvcMceGetMotionVectorsINTEL = 5738
    SubgroupAvcMceGetInterDistortionsINTEL = 5739
    SubgroupAvcMceGetBestInterDistortionsINTEL = 5740
    SubgroupAvcMceGetInterMajorShapeINTEL = 5741
    SubgroupAvcMceGetInterMinorShapeINTEL = 5742
    SubgroupAvcMceGetInterDirectionsINTEL = 5743
    SubgroupAvcMceGetInterMotionVectorCountINTEL = 5744
    SubgroupAvcMceGetInterReferenceIdsINTEL = 5745
    SubgroupAvcMceGetInterReferenceInterlacedFieldPolaritiesINTEL = 5746
    SubgroupAvcImeInitializeINTEL = 5747
    SubgroupAvcImeSetSingleReferenceINTEL = 5748
    SubgroupAvcImeSetDualReferenceINTEL = 5749
    SubgroupAvcImeRefWindowSizeINTEL = 5750
    SubgroupAvcImeAdjustRefOffsetINTEL = 5751
    SubgroupAvcImeConvertToMcePayloadINTEL = 5752
    SubgroupAvcImeSetMaxMotionVectorCountINTEL = 5753
    SubgroupAvcImeSetUnidirectionalMixDisableINTEL = 5754
    SubgroupAvcImeSetEarlySearchTerminationThresholdINTEL = 5755
    SubgroupAvcImeSetWeightedSadINTEL = 5756
    SubgroupAvcImeEvaluateWithSingleReferenceINTEL = 5757
    SubgroupAvcImeEvaluateWithDualReferenceINTEL = 5758
    SubgroupAvcImeEvaluateWithSingleReferenceStreaminINTEL = 5759
    SubgroupAvcImeEvaluateWithDualReferenceStreaminINTEL = 5760
    SubgroupAvcImeEvaluateWithSingleReferenceStreamoutINTEL = 5761
    SubgroupAvcImeEvaluateWithDualReferenceStreamoutINTEL = 5762
    SubgroupAvcImeEvaluateWithSingleReferenceStreaminoutINTEL = 5763
    SubgroupAvcImeEvaluateWithDualReferenceStreaminoutINTEL = 5764
    SubgroupAvcImeConvertToMceResultINTEL = 5765
    SubgroupAvcImeGetSingleReferenceStreaminINTEL = 5766
    SubgroupAvcImeGetDualReferenceStreaminINTEL = 5767
    SubgroupAvcImeStripSingleReferenceStreamoutINTEL = 5768
    SubgroupAvcImeStripDualReferenceStreamoutINTEL = 5769
    SubgroupAvcImeGetStreamoutSingleReferenceMajorShapeMotionVectorsINTEL = 5770
    SubgroupAvcImeGetStreamoutSingleReferenceMajorShapeDistortionsINTEL = 5771
    SubgroupAvcImeGetStreamoutSingleReferenceMajorShapeReferenceIdsINTEL = 5772
    SubgroupAvcImeGetStreamoutDualReferenceMajorShapeMotionVectorsINTEL = 5773
    SubgroupAvcImeGetStreamoutDualReferenceMajorShapeDistortionsINTEL = 5774
    SubgroupAvcImeGetStreamoutDualReferenceMajorShapeReferenceIdsINTEL = 5775
    SubgroupAvcImeGetBorderReachedINTEL = 5776
    SubgroupAvcImeGetTruncatedSearchIndicationINTEL = 5777
    SubgroupAvcImeGetUnidirectionalEarlySearchTerminationINTEL = 5778
    SubgroupAvcImeGetWeightingPatternMinimumMotionVectorINTEL = 5779
    SubgroupAvcImeGetWeightingPatternMinimumDistortionINTEL = 5780
    SubgroupAvcFmeInitializeINTEL = 5781
    SubgroupAvcBmeInitializeINTEL = 5782
    SubgroupAvcRefConvertToMcePayloadINTEL = 5783
    SubgroupAvcRefSetBidirectionalMixDisableINTEL = 5784
    SubgroupAvcRefSetBilinearFilterEnableINTEL = 5785
    SubgroupAvcRefEvaluateWithSingleReferenceINTEL = 5786
    SubgroupAvcRefEvaluateWithDualReferenceINTEL = 5787
    SubgroupAvcRefEvaluateWithMultiReferenceINTEL = 5788
    SubgroupAvcRefEvaluateWithMultiReferenceInterlacedINTEL = 5789
    SubgroupAvcRefConvertToMceResultINTEL = 5790
    SubgroupAvcSicInitializeINTEL = 5791
    SubgroupAvcSicConfigureSkcINTEL = 5792
    SubgroupAvcSicConfigureIpeLumaINTEL = 5793
    SubgroupAvcSicConfigureIpeLumaChromaINTEL = 5794
    SubgroupAvcSicGetMotionVectorMaskINTEL = 5795
    SubgroupAvcSicConvertToMcePayloadINTEL = 5796
    SubgroupAvcSicSetIntraLumaShapePenaltyINTEL = 5797
    SubgroupAvcSicSetIntraLumaModeCostFunctionINTEL = 5798
    SubgroupAvcSicSetIntraChromaModeCostFunctionINTEL = 5799
    SubgroupAvcSicSetBilinearFilterEnableINTEL = 5800
    SubgroupAvcSicSetSkcForwardTransformEnableINTEL = 5801
    SubgroupAvcSicSetBlockBasedRawSkipSadINTEL = 5802
    SubgroupAvcSicEvaluateIpeINTEL = 5803
    SubgroupAvcSicEvaluateWithSingleReferenceINTEL = 5804
    SubgroupAvcSicEvaluateWithDualReferenceINTEL = 5805
    SubgroupAvcSicEvaluateWithMultiReferenceINTEL = 5806
    SubgroupAvcSicEvaluateWithMultiReferenceInterlacedINTEL = 5807
    SubgroupAvcSicConvertToMceResultINTEL = 5808
    SubgroupAvcSicGetIpeLumaShapeINTEL = 5809
    SubgroupAvcSicGetBestIpeLumaDistortionINTEL = 5810
    SubgroupAvcSicGetBestIpeChromaDistortionINTEL = 5811
    SubgroupAvcSicGetPackedIpeLumaModesINTEL = 5812
    SubgroupAvcSicGetIpeChromaModeINTEL = 5813
    SubgroupAvcSicGetPackedSkcLumaCountThresholdINTEL = 5814
    SubgroupAvcSicGetPackedSkcLumaSumThresholdINTEL = 5815
    SubgroupAvcSicGetInterRawSadsINTEL = 5816
    VariableLengthArrayINTEL = 5818
    SaveMemoryINTEL = 5819
    RestoreMemoryINTEL = 5820
    ArbitraryFloatSinCosPiALTERA = 5840
    ArbitraryFloatCastALTERA = 5841
    ArbitraryFloatCastFromIntALTERA = 5842
    ArbitraryFloatCastToIntALTERA = 5843
    ArbitraryFloatAddALTERA = 5846
    ArbitraryFloatSubALTERA = 5847
    ArbitraryFloatMulALTERA = 5848
    ArbitraryFloatDivALTERA = 5849
    ArbitraryFloatGTALTERA = 5850
    ArbitraryFloatGEALTERA = 5851
    ArbitraryFloatLTALTERA = 5852
    ArbitraryFloatLEALTERA = 5853
    ArbitraryFloatEQALTERA = 5854
    ArbitraryFloatRecipALTERA = 5855
    ArbitraryFloatRSqrtALTERA = 5856
    ArbitraryFloatCbrtALTERA = 5857
    ArbitraryFloatHypotALTERA = 5858
    ArbitraryFloatSqrtALTERA = 5859
    ArbitraryFloatLogINTEL = 5860
    ArbitraryFloatLog2INTEL = 5861
    ArbitraryFloatLog10INTEL = 5862
    ArbitraryFloatLog1pINTEL = 5863
    ArbitraryFloatExpINTEL = 5864
    ArbitraryFloatExp2INTEL = 5865
    ArbitraryFloatExp10INTEL = 5866
    ArbitraryFloatExpm1INTEL = 5867
    ArbitraryFloatSinINTEL = 5868
    ArbitraryFloatCosINTEL = 5869
    ArbitraryFloatSinCosINTEL = 5870
    ArbitraryFloatSinPiINTEL = 5871
    ArbitraryFloatCosPiINTEL = 5872
    ArbitraryFloatASinINTEL = 5873
    ArbitraryFloatASinPiINTEL = 5874
    ArbitraryFloatACosINTEL = 5875
    ArbitraryFloatACosPiINTEL = 5876
    ArbitraryFloatATanINTEL = 5877
    ArbitraryFloatATanPiINTEL = 5878
    ArbitraryFloatATan2INTEL = 5879
    ArbitraryFloatPowINTEL = 5880
    ArbitraryFloatPowRINTEL = 5881
    ArbitraryFloatPowNINTEL = 5882
    LoopControlINTEL = 5887
    AliasDomainDeclINTEL = 5911
    AliasScopeDeclINTEL = 5912
    AliasScopeListDeclINTEL = 5913
    FixedSqrtALTERA = 5923
    FixedRecipALTERA = 5924
    FixedRsqrtALTERA = 5925
    FixedSinALTERA = 5926
    FixedCosALTERA = 5927
    FixedSinCosALTERA = 5928
    FixedSinPiALTERA = 5929
    FixedCosPiALTERA = 5930
    FixedSinCosPiALTERA = 5931
    FixedLogALTERA = 5932
    FixedExpALTERA = 5933
    PtrCastToCrossWorkgroupALTERA = 5934
    CrossWorkgroupCastToPtrALTERA = 5938
    ReadPipeBlockingALTERA = 5946
    WritePipeBlockingALTERA = 5947
    FPGARegALTERA = 5949
    RayQueryGetRayTMinKHR = 6016
    RayQueryGetRayFlagsKHR = 6017
    RayQueryGetIntersectionTKHR = 6018
    RayQueryGetIntersectionInstanceCustomIndexKHR = 6019
    RayQueryGetIntersectionInstanceIdKHR = 6020
    RayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetKHR = 6021
    RayQueryGetIntersectionGeometryIndexKHR = 6022
    RayQueryGetIntersectionPrimitiveIndexKHR = 6023
    RayQueryGetIntersectionBarycentricsKHR = 6024
    RayQueryGetIntersectionFrontFaceKHR = 6025
    RayQueryGetIntersectionCandidateAABBOpaqueKHR = 6026
    RayQueryGetIntersectionObjectRayDirectionKHR = 6027
    RayQueryGetIntersectionObjectRayOriginKHR = 6028
    RayQueryGetWorldRayDirectionKHR = 6029
    RayQueryGetWorldRayOriginKHR = 6030
    RayQueryGetIntersectionObjectToWorldKHR = 6031
    RayQueryGetIntersectionWorldToObjectKHR = 6032
    AtomicFAddEXT = 6035
    TypeBufferSurfaceINTEL = 6086
    TypeStructContinuedINTEL = 6090
    ConstantCompositeContinuedINTEL = 6091
    SpecConstantCompositeContinuedINTEL = 6092
    CompositeConstructContinuedINTEL = 6096
    ConvertFToBF16INTEL = 6116
    ConvertBF16ToFINTEL = 6117
    ControlBarrierArriveEXT = 6142
    ControlBarrierWaitEXT = 6143
    ArithmeticFenceEXT = 6145
    TaskSequenceCreateALTERA = 6163
    TaskSequenceAsyncALTERA = 6164
    TaskSequenceGetALTERA = 6165
    TaskSequenceReleaseALTERA = 6166
    TypeTaskSequenceALTERA = 6199
    SubgroupBlockPrefetchINTEL = 6221
    Subgroup2DBlockLoadINTEL = 6231
    Subgroup2DBlockLoadTransformINTEL = 6232
    Subgroup2DBlockLoadTransposeINTEL = 6233
    Subgroup2DBlockPrefetchINTEL = 6234
    Subgroup2DBlockStoreINTEL = 6235
    SubgroupMatrixMultiplyAccumulateINTEL = 6237
    BitwiseFunctionINTEL = 6242
    UntypedVariableLengthArrayINTEL = 6244
    ConditionalExtensionINTEL = 6248
    ConditionalEntryPointINTEL = 6249
    ConditionalCapabilityINTEL = 6250
    SpecConstantTargetINTEL = 6251
    SpecConstantArchitectureINTEL = 6252
    SpecConstantCapabilitiesINTEL = 6253
    ConditionalCopyObjectINTEL = 6254
    PredicatedLoadINTEL = 6258
    PredicatedStoreINTEL = 6259
    GroupIMulKHR = 6401
    GroupFMulKHR = 6402
    GroupBitwiseAndKHR = 6403
    GroupBitwiseOrKHR = 6404
    GroupBitwiseXorKHR = 6405
    GroupLogicalAndKHR = 6406
    GroupLogicalOrKHR = 6407
    GroupLogicalXorKHR = 6408
    RoundFToTF32INTEL = 6426
    MaskedGatherINTEL = 6428
    MaskedScatterINTEL = 6429
    ConvertHandleToImageINTEL = 6529
    ConvertHandleToSamplerINTEL = 6530
    ConvertHandleToSampledImageINTEL = 6531
    FDot2MixAcc32VALVE = 6916
    FDot2MixAcc16VALVE = 6917
    FDot4MixAcc32VALVE = 6918


class BuiltIn:
    Position = 0
    PointSize = 1
    ClipDistance = 3
    CullDistance = 4
    VertexId = 5
    InstanceId = 6
    PrimitiveId = 7
    InvocationId = 8
    Layer = 9
    ViewportIndex = 10
    TessLevelOuter = 11
    TessLevelInner = 12
    TessCoord = 13
    PatchVertices = 14
    FragCoord = 15
    PointCoord = 16
    FrontFacing = 17
    SampleId = 18
    SamplePosition = 19
    SampleMask = 20
    FragDepth = 22
    HelperInvocation = 23
    NumWorkgroups = 24
    WorkgroupSize = 25
    WorkgroupId = 26
    LocalInvocationId = 27
    GlobalInvocationId = 28
    LocalInvocationIndex = 29
    WorkDim = 30
    GlobalSize = 31
    EnqueuedWorkgroupSize = 32
    GlobalOffset = 33
    GlobalLinearId = 34
    SubgroupSize = 36
    SubgroupMaxSize = 37
    NumSubgroups = 38
    NumEnqueuedSubgroups = 39
    SubgroupId = 40
    SubgroupLocalInvocationId = 41
    VertexIndex = 42
    InstanceIndex = 43
    CoreIDARM = 4160
    CoreCountARM = 4161
    CoreMaxIDARM = 4162
    WarpIDARM = 4163
    WarpMaxIDARM = 4164
    SubgroupEqMask = 4416
    SubgroupEqMaskKHR = 4416
    SubgroupGeMask = 4417
    SubgroupGeMaskKHR = 4417
    SubgroupGtMask = 4418
    SubgroupGtMaskKHR = 4418
    SubgroupLeMask = 4419
    SubgroupLeMaskKHR = 4419
    SubgroupLtMask = 4420
    SubgroupLtMaskKHR = 4420
    BaseVertex = 4424
    BaseInstance = 4425
    DrawIndex = 4426
    PrimitiveShadingRateKHR = 4432
    DeviceIndex = 4438
    ViewIndex = 4440
    ShadingRateKHR = 4444
    TileOffsetQCOM = 4492
    TileDimensionQCOM = 4493
    TileApronSizeQCOM = 4494
    BaryCoordNoPerspAMD = 4992
    BaryCoordNoPerspCentroidAMD = 4993
    BaryCoordNoPerspSampleAMD = 4994
    BaryCoordSmoothAMD = 4995
    BaryCoordSmoothCentroidAMD = 4996
    BaryCoordSmoothSampleAMD = 4997
    BaryCoordPullModelAMD = 4998
    FragStencilRefEXT = 5014
    RemainingRecursionLevelsAMDX = 5021
    ShaderIndexAMDX = 5073
    SamplerHeapEXT = 5122
    ResourceHeapEXT = 5123
    ViewportMaskNV = 5253
    SecondaryPositionNV = 5257
    SecondaryViewportMaskNV = 5258
    PositionPerViewNV = 5261
    ViewportMaskPerViewNV = 5262
    FullyCoveredEXT = 5264
    TaskCountNV = 5274
    PrimitiveCountNV = 5275
    PrimitiveIndicesNV = 5276
    ClipDistancePerViewNV = 5277
    CullDistancePerViewNV = 5278
    LayerPerViewNV = 5279
    MeshViewCountNV = 5280
    MeshViewIndicesNV = 5281
    BaryCoordKHR = 5286
    BaryCoordNV = 5286
    BaryCoordNoPerspKHR = 5287
    BaryCoordNoPerspNV = 5287
    FragSizeEXT = 5292
    FragmentSizeNV = 5292
    FragInvocationCountEXT = 5293
    InvocationsPerPixelNV = 5293
    PrimitivePointIndicesEXT = 5294
    PrimitiveLineIndicesEXT = 5295
    PrimitiveTriangleIndicesEXT = 5296
    CullPrimitiveEXT = 5299
    LaunchIdKHR = 5319
    LaunchIdNV = 5319
    LaunchSizeKHR = 5320
    LaunchSizeNV = 5320
    WorldRayOriginKHR = 5321
    WorldRayOriginNV = 5321
    WorldRayDirectionKHR = 5322
    WorldRayDirectionNV = 5322
    ObjectRayOriginKHR = 5323
    ObjectRayOriginNV = 5323
    ObjectRayDirectionKHR = 5324
    ObjectRayDirectionNV = 5324
    RayTminKHR = 5325
    RayTminNV = 5325
    RayTmaxKHR = 5326
    RayTmaxNV = 5326
    InstanceCustomIndexKHR = 5327
    InstanceCustomIndexNV = 5327
    ObjectToWorldKHR = 5330
    ObjectToWorldNV = 5330
    WorldToObjectKHR = 5331
    WorldToObjectNV = 5331
    HitTNV = 5332
    HitKindKHR = 5333
    HitKindNV = 5333
    CurrentRayTimeNV = 5334
    HitTriangleVertexPositionsKHR = 5335
    HitMicroTriangleVertexPositionsNV = 5337
    HitMicroTriangleVertexBarycentricsNV = 5344
    IncomingRayFlagsKHR = 5351
    IncomingRayFlagsNV = 5351
    RayGeometryIndexKHR = 5352
    HitIsSphereNV = 5359
    HitIsLSSNV = 5360
    HitSpherePositionNV = 5361
    WarpsPerSMNV = 5374
    SMCountNV = 5375
    WarpIDNV = 5376
    SMIDNV = 5377
    HitLSSPositionsNV = 5396
    HitKindFrontFacingMicroTriangleNV = 5405
    HitKindBackFacingMicroTriangleNV = 5406
    HitSphereRadiusNV = 5420
    HitLSSRadiiNV = 5421
    ClusterIDNV = 5436
    CullMaskKHR = 6021


class Capability:
    Matrix = 0
    Shader = 1
    Geometry = 2
    Tessellation = 3
    Addresses = 4
    Linkage = 5
    Kernel = 6
    Vector16 = 7
    Float16Buffer = 8
    Float16 = 9
    Float64 = 10
    Int64 = 11
    Int64Atomics = 12
    ImageBasic = 13
    ImageReadWrite = 14
    ImageMipmap = 15
    Pipes = 17
    Groups = 18
    DeviceEnqueue = 19
    LiteralSampler = 20
    AtomicStorage = 21
    Int16 = 22
    TessellationPointSize = 23
    GeometryPointSize = 24
    ImageGatherExtended = 25
    StorageImageMultisample = 27
    UniformBufferArrayDynamicIndexing = 28
    SampledImageArrayDynamicIndexing = 29
    StorageBufferArrayDynamicIndexing = 30
    StorageImageArrayDynamicIndexing = 31
    ClipDistance = 32
    CullDistance = 33
    ImageCubeArray = 34
    SampleRateShading = 35
    ImageRect = 36
    SampledRect = 37
    GenericPointer = 38
    Int8 = 39
    InputAttachment = 40
    SparseResidency = 41
    MinLod = 42
    Sampled1D = 43
    Image1D = 44
    SampledCubeArray = 45
    SampledBuffer = 46
    ImageBuffer = 47
    ImageMSArray = 48
    StorageImageExtendedFormats = 49
    ImageQuery = 50
    DerivativeControl = 51
    InterpolationFunction = 52
    TransformFeedback = 53
    GeometryStreams = 54
    StorageImageReadWithoutFormat = 55
    StorageImageWriteWithoutFormat = 56
    MultiViewport = 57
    SubgroupDispatch = 58
    NamedBarrier = 59
    PipeStorage = 60
    GroupNonUniform = 61
    GroupNonUniformVote = 62
    GroupNonUniformArithmetic = 63
    GroupNonUniformBallot = 64
    GroupNonUniformShuffle = 65
    GroupNonUniformShuffleRelative = 66
    GroupNonUniformClustered = 67
    GroupNonUniformQuad = 68
    ShaderLayer = 69
    ShaderViewportIndex = 70
    UniformDecoration = 71
    CoreBuiltinsARM = 4165
    TileImageColorReadAccessEXT = 4166
    TileImageDepthReadAccessEXT = 4167
    TileImageStencilReadAccessEXT = 4168
    TensorsARM = 4174
    StorageTensorArrayDynamicIndexingARM = 4175
    StorageTensorArrayNonUniformIndexingARM = 4176
    GraphARM = 4191
    CooperativeMatrixLayoutsARM = 4201
    Float8EXT = 4212
    Float8CooperativeMatrixEXT = 4213
    Float6EXT = 4228
    Float4EXT = 4229
    Float8UnsignedE8M0EXT = 4230
    MXInt8EXT = 4231
    BitcastExtractEXT = 4232
    FragmentShadingRateKHR = 4422
    SubgroupBallotKHR = 4423
    DrawParameters = 4427
    WorkgroupMemoryExplicitLayoutKHR = 4428
    WorkgroupMemoryExplicitLayout8BitAccessKHR = 4429
    WorkgroupMemoryExplicitLayout16BitAccessKHR = 4430
    SubgroupVoteKHR = 4431
    StorageBuffer16BitAccess = 4433
    StorageUniformBufferBlock16 = 4433
    UniformAndStorageBuffer16BitAccess = 4434
    StorageUniform16 = 4434
    StoragePushConstant16 = 4435
    StorageInputOutput16 = 4436
    DeviceGroup = 4437
    MultiView = 4439
    VariablePointersStorageBuffer = 4441
    VariablePointers = 4442
    AtomicStorageOps = 4445
    SampleMaskPostDepthCoverage = 4447
    StorageBuffer8BitAccess = 4448
    UniformAndStorageBuffer8BitAccess = 4449
    StoragePushConstant8 = 4450
    DenormPreserve = 4464
    DenormFlushToZero = 4465
    SignedZeroInfNanPreserve = 4466
    RoundingModeRTE = 4467
    RoundingModeRTZ = 4468
    RayQueryProvisionalKHR = 4471
    RayQueryKHR = 4472
    UntypedPointersKHR = 4473
    RayTraversalPrimitiveCullingKHR = 4478
    RayTracingKHR = 4479
    TextureSampleWeightedQCOM = 4484
    TextureBoxFilterQCOM = 4485
    TextureBlockMatchQCOM = 4486
    TileShadingQCOM = 4495
    CooperativeMatrixConversionQCOM = 4496
    TextureBlockMatch2QCOM = 4498
    MultipleWaitQueuesQCOM = 4539
    ImageGatherLinearQCOM = 4543
    ImageGatherExtendedModesQCOM = 4544
    Float16ImageAMD = 5008
    ImageGatherBiasLodAMD = 5009
    FragmentMaskAMD = 5010
    StencilExportEXT = 5013
    ImageReadWriteLodAMD = 5015
    Int64ImageEXT = 5016
    ShaderClockKHR = 5055
    ShaderEnqueueAMDX = 5067
    QuadControlKHR = 5087
    Int4TypeINTEL = 5112
    Int4CooperativeMatrixINTEL = 5114
    BFloat16TypeKHR = 5116
    BFloat16DotProductKHR = 5117
    BFloat16CooperativeMatrixKHR = 5118
    AbortKHR = 5120
    DescriptorHeapEXT = 5128
    ConstantDataKHR = 5146
    PoisonFreezeKHR = 5156
    WeakLinkageAMD = 5181
    SampleMaskOverrideCoverageNV = 5249
    GeometryShaderPassthroughNV = 5251
    ShaderViewportIndexLayerEXT = 5254
    ShaderViewportIndexLayerNV = 5254
    ShaderViewportMaskNV = 5255
    ShaderStereoViewNV = 5259
    PerViewAttributesNV = 5260
    FragmentFullyCoveredEXT = 5265
    MeshShadingNV = 5266
    ImageFootprintNV = 5282
    MeshShadingEXT = 5283
    FragmentBarycentricKHR = 5284
    FragmentBarycentricNV = 5284
    ComputeDerivativeGroupQuadsKHR = 5288
    ComputeDerivativeGroupQuadsNV = 5288
    FragmentDensityEXT = 5291
    ShadingRateNV = 5291
    GroupNonUniformPartitionedEXT = 5297
    GroupNonUniformPartitionedNV = 5297
    ShaderNonUniform = 5301
    ShaderNonUniformEXT = 5301
    RuntimeDescriptorArray = 5302
    RuntimeDescriptorArrayEXT = 5302
    InputAttachmentArrayDynamicIndexing = 5303
    InputAttachmentArrayDynamicIndexingEXT = 5303
    UniformTexelBufferArrayDynamicIndexing = 5304
    UniformTexelBufferArrayDynamicIndexingEXT = 5304
    StorageTexelBufferArrayDynamicIndexing = 5305
    StorageTexelBufferArrayDynamicIndexingEXT = 5305
    UniformBufferArrayNonUniformIndexing = 5306
    UniformBufferArrayNonUniformIndexingEXT = 5306
    SampledImageArrayNonUniformIndexing = 5307
    SampledImageArrayNonUniformIndexingEXT = 5307
    StorageBufferArrayNonUniformIndexing = 5308
    StorageBufferArrayNonUniformIndexingEXT = 5308
    StorageImageArrayNonUniformIndexing = 5309
    StorageImageArrayNonUniformIndexingEXT = 5309
    InputAttachmentArrayNonUniformIndexing = 5310
    InputAttachmentArrayNonUniformIndexingEXT = 5310
    UniformTexelBufferArrayNonUniformIndexing = 5311
    UniformTexelBufferArrayNonUniformIndexingEXT = 5311
    StorageTexelBufferArrayNonUniformIndexing = 5312
    StorageTexelBufferArrayNonUniformIndexingEXT = 5312
    RayTracingPositionFetchKHR = 5336
    RayTracingNV = 5340
    RayTracingMotionBlurNV = 5341
    VulkanMemoryModel = 5345
    VulkanMemoryModelKHR = 5345
    VulkanMemoryModelDeviceScope = 5346
    VulkanMemoryModelDeviceScopeKHR = 5346
    PhysicalStorageBufferAddresses = 5347
    PhysicalStorageBufferAddressesEXT = 5347
    ComputeDerivativeGroupLinearKHR = 5350
    ComputeDerivativeGroupLinearNV = 5350
    RayTracingProvisionalKHR = 5353
    CooperativeMatrixNV = 5357
    FragmentShaderSampleInterlockEXT = 5363
    FragmentShaderShadingRateInterlockEXT = 5372
    ShaderSMBuiltinsNV = 5373
    FragmentShaderPixelInterlockEXT = 5378
    DemoteToHelperInvocation = 5379
    DemoteToHelperInvocationEXT = 5379
    DisplacementMicromapNV = 5380
    RayTracingOpacityMicromapKHR = 5381
    RayTracingOpacityMicromapEXT = 5381
    ShaderInvocationReorderNV = 5383
    ShaderInvocationReorderEXT = 5388
    BindlessTextureNV = 5390
    RayQueryPositionFetchKHR = 5391
    CooperativeVectorNV = 5394
    AtomicFloat16VectorNV = 5404
    RayTracingDisplacementMicromapNV = 5409
    RawAccessChainsNV = 5414
    RayTracingSpheresGeometryNV = 5418
    RayTracingLinearSweptSpheresGeometryNV = 5419
    PushConstantBanksNV = 5423
    LongVectorEXT = 5425
    Shader64BitIndexingEXT = 5426
    CooperativeMatrixConversionsEXT = 5429
    CooperativeMatrixReductionsEXT = 5430
    CooperativeMatrixReductionsNV = 5430
    CooperativeMatrixConversionsNV = 5431
    CooperativeMatrixPerElementOperationsEXT = 5432
    CooperativeMatrixPerElementOperationsNV = 5432
    CooperativeMatrixTensorAddressingNV = 5433
    CooperativeMatrixBlockLoadsNV = 5434
    CooperativeVectorTrainingNV = 5435
    RayTracingClusterAccelerationStructureNV = 5437
    CooperativeMatrixGetCoordinateEXT = 5438
    TensorAddressingNV = 5439
    CooperativeMatrixDecodeVectorNV = 5447
    SubgroupShuffleINTEL = 5568
    SubgroupBufferBlockIOINTEL = 5569
    SubgroupImageBlockIOINTEL = 5570
    SubgroupImageMediaBlockIOINTEL = 5579
    RoundToInfinityINTEL = 5582
    FloatingPointModeINTEL = 5583
    IntegerFunctions2INTEL = 5584
    FunctionPointersINTEL = 5603
    IndirectReferencesINTEL = 5604
    AsmINTEL = 5606
    AtomicFloat32MinMaxEXT = 5612
    AtomicFloat64MinMaxEXT = 5613
    AtomicFloat16MinMaxEXT = 5616
    VectorComputeINTEL = 5617
    VectorAnyINTEL = 5619
    ExpectAssumeKHR = 5629
    SubgroupAvcMotionEstimationINTEL = 5696
    SubgroupAvcMotionEstimationIntraINTEL = 5697
    SubgroupAvcMotionEstimationChromaINTEL = 5698
    VariableLengthArrayINTEL = 5817
    FunctionFloatControlINTEL = 5821
    FPGAMemoryAttributesALTERA = 5824
    FPGAMemoryAttributesINTEL = 5824
    FPFastMathModeINTEL = 5837
    ArbitraryPrecisionIntegersALTERA = 5844
    ArbitraryPrecisionIntegersINTEL = 5844
    ArbitraryPrecisionFloatingPointALTERA = 5845
    ArbitraryPrecisionFloatingPointINTEL = 5845
    UnstructuredLoopControlsINTEL = 5886
    FPGALoopControlsALTERA = 5888
    FPGALoopControlsINTEL = 5888
    KernelAttributesINTEL = 5892
    FPGAKernelAttributesINTEL = 5897
    FPGAMemoryAccessesALTERA = 5898
    FPGAMemoryAccessesINTEL = 5898
    FPGAClusterAttributesALTERA = 5904
    FPGAClusterAttributesINTEL = 5904
    LoopFuseALTERA = 5906
    LoopFuseINTEL = 5906
    FPGADSPControlALTERA = 5908
    FPGADSPControlINTEL = 5908
    MemoryAccessAliasingINTEL = 5910
    FPGAInvocationPipeliningAttributesALTERA = 5916
    FPGAInvocationPipeliningAttributesINTEL = 5916
    FPGABufferLocationALTERA = 5920
    FPGABufferLocationINTEL = 5920
    ArbitraryPrecisionFixedPointALTERA = 5922
    ArbitraryPrecisionFixedPointINTEL = 5922
    USMStorageClassesALTERA = 5935
    USMStorageClassesINTEL = 5935
    RuntimeAlignedAttributeALTERA = 5939
    RuntimeAlignedAttributeINTEL = 5939
    IOPipesALTERA = 5943
    IOPipesINTEL = 5943
    BlockingPipesALTERA = 5945
    BlockingPipesINTEL = 5945
    FPGARegALTERA = 5948
    FPGARegINTEL = 5948
    DotProductInputAll = 6016
    DotProductInputAllKHR = 6016
    DotProductInput4x8Bit = 6017
    DotProductInput4x8BitKHR = 6017
    DotProductInput4x8BitPacked = 6018
    DotProductInput4x8BitPackedKHR = 6018
    DotProduct = 6019
    DotProductKHR = 6019
    RayCullMaskKHR = 6020
    CooperativeMatrixKHR = 6022
    ReplicatedCompositesEXT = 6024
    BitInstructions = 6025
    GroupNonUniformRotateKHR = 6026
    FloatControls2 = 6029
    FMAKHR = 6030
    RayTracingOpacityMicromapExecutionModeKHR = 6032
    AtomicFloat32AddEXT = 6033
    AtomicFloat64AddEXT = 6034
    LongCompositesINTEL = 6089
    OptNoneEXT = 6094
    OptNoneINTEL = 6094
    AtomicFloat16AddEXT = 6095
    DebugInfoModuleINTEL = 6114
    BFloat16ConversionINTEL = 6115
    SplitBarrierEXT = 6141
    SplitBarrierINTEL = 6141
    ArithmeticFenceEXT = 6144
    FPGAClusterAttributesV2ALTERA = 6150
    FPGAClusterAttributesV2INTEL = 6150
    FPGAKernelAttributesv2INTEL = 6161
    TaskSequenceALTERA = 6162
    TaskSequenceINTEL = 6162
    FPMaxErrorINTEL = 6169
    FPGALatencyControlALTERA = 6171
    FPGALatencyControlINTEL = 6171
    FPGAArgumentInterfacesALTERA = 6174
    FPGAArgumentInterfacesINTEL = 6174
    GlobalVariableHostAccessINTEL = 6187
    GlobalVariableFPGADecorationsALTERA = 6189
    GlobalVariableFPGADecorationsINTEL = 6189
    SubgroupBufferPrefetchINTEL = 6220
    Subgroup2DBlockIOINTEL = 6228
    Subgroup2DBlockTransformINTEL = 6229
    Subgroup2DBlockTransposeINTEL = 6230
    SubgroupMatrixMultiplyAccumulateINTEL = 6236
    TernaryBitwiseFunctionINTEL = 6241
    UntypedVariableLengthArrayINTEL = 6243
    SpecConditionalINTEL = 6245
    FunctionVariantsINTEL = 6246
    PredicatedIOINTEL = 6257
    RoundedDivideSqrtINTEL = 6265
    GroupUniformArithmeticKHR = 6400
    TensorFloat32RoundingINTEL = 6425
    MaskedGatherScatterINTEL = 6427
    CacheControlsINTEL = 6441
    RegisterLimitsINTEL = 6460
    BindlessImagesINTEL = 6528
    DotProductFloat16AccFloat32VALVE = 6912
    DotProductFloat16AccFloat16VALVE = 6913
    DotProductBFloat16AccVALVE = 6914
    DotProductFloat8AccFloat32VALVE = 6915
    IntrinsicSAMSUNG = 7041


class CooperativeMatrixUse:
    MatrixAKHR = 0
    MatrixBKHR = 1
    MatrixAccumulatorKHR = 2


class Decoration:
    RelaxedPrecision = 0
    SpecId = 1
    Block = 2
    BufferBlock = 3
    RowMajor = 4
    ColMajor = 5
    ArrayStride = 6
    MatrixStride = 7
    GLSLShared = 8
    GLSLPacked = 9
    CPacked = 10
    BuiltIn = 11
    NoPerspective = 13
    Flat = 14
    Patch = 15
    Centroid = 16
    Sample = 17
    Invariant = 18
    Restrict = 19
    Aliased = 20
    Volatile = 21
    Constant = 22
    Coherent = 23
    NonWritable = 24
    NonReadable = 25
    Uniform = 26
    UniformId = 27
    SaturatedConversion = 28
    Stream = 29
    Location = 30
    Component = 31
    Index = 32
    Binding = 33
    DescriptorSet = 34
    Offset = 35
    XfbBuffer = 36
    XfbStride = 37
    FuncParamAttr = 38
    FPRoundingMode = 39
    FPFastMathMode = 40
    LinkageAttributes = 41
    NoContraction = 42
    InputAttachmentIndex = 43
    Alignment = 44
    MaxByteOffset = 45
    AlignmentId = 46
    MaxByteOffsetId = 47
    SaturatedToLargestFloat8NormalConversionEXT = 4216
    NoSignedWrap = 4469
    NoUnsignedWrap = 4470
    WeightTextureQCOM = 4487
    BlockMatchTextureQCOM = 4488
    BlockMatchSamplerQCOM = 4499
    ExplicitInterpAMD = 4999
    NodeSharesPayloadLimitsWithAMDX = 5019
    NodeMaxPayloadsAMDX = 5020
    TrackFinishWritingAMDX = 5078
    PayloadNodeNameAMDX = 5091
    PayloadNodeBaseIndexAMDX = 5098
    PayloadNodeSparseArrayAMDX = 5099
    PayloadNodeArraySizeAMDX = 5100
    PayloadDispatchIndirectAMDX = 5105
    ArrayStrideIdEXT = 5124
    OffsetIdEXT = 5125
    UTFEncodedKHR = 5145
    OverrideCoverageNV = 5248
    PassthroughNV = 5250
    ViewportRelativeNV = 5252
    SecondaryViewportRelativeNV = 5256
    PerPrimitiveEXT = 5271
    PerPrimitiveNV = 5271
    PerViewNV = 5272
    PerTaskNV = 5273
    PerVertexKHR = 5285
    PerVertexNV = 5285
    NonUniform = 5300
    NonUniformEXT = 5300
    RestrictPointer = 5355
    RestrictPointerEXT = 5355
    AliasedPointer = 5356
    AliasedPointerEXT = 5356
    MemberOffsetNV = 5358
    HitObjectShaderRecordBufferNV = 5386
    HitObjectShaderRecordBufferEXT = 5389
    BankNV = 5397
    BindlessSamplerNV = 5398
    BindlessImageNV = 5399
    BoundSamplerNV = 5400
    BoundImageNV = 5401
    CooperativeMatrixTransposeEXT = 5440
    SIMTCallINTEL = 5599
    ReferencedIndirectlyINTEL = 5602
    ClobberINTEL = 5607
    SideEffectsINTEL = 5608
    VectorComputeVariableINTEL = 5624
    FuncParamIOKindINTEL = 5625
    VectorComputeFunctionINTEL = 5626
    StackCallINTEL = 5627
    GlobalVariableOffsetINTEL = 5628
    CounterBuffer = 5634
    HlslCounterBufferGOOGLE = 5634
    UserSemantic = 5635
    HlslSemanticGOOGLE = 5635
    UserTypeGOOGLE = 5636
    FunctionRoundingModeINTEL = 5822
    FunctionDenormModeINTEL = 5823
    RegisterALTERA = 5825
    RegisterINTEL = 5825
    MemoryALTERA = 5826
    MemoryINTEL = 5826
    NumbanksALTERA = 5827
    NumbanksINTEL = 5827
    BankwidthALTERA = 5828
    BankwidthINTEL = 5828
    MaxPrivateCopiesALTERA = 5829
    MaxPrivateCopiesINTEL = 5829
    SinglepumpALTERA = 5830
    SinglepumpINTEL = 5830
    DoublepumpALTERA = 5831
    DoublepumpINTEL = 5831
    MaxReplicatesALTERA = 5832
    MaxReplicatesINTEL = 5832
    SimpleDualPortALTERA = 5833
    SimpleDualPortINTEL = 5833
    MergeALTERA = 5834
    MergeINTEL = 5834
    BankBitsALTERA = 5835
    BankBitsINTEL = 5835
    ForcePow2DepthALTERA = 5836
    ForcePow2DepthINTEL = 5836
    StridesizeALTERA = 5883
    StridesizeINTEL = 5883
    WordsizeALTERA = 5884
    WordsizeINTEL = 5884
    TrueDualPortALTERA = 5885
    TrueDualPortINTEL = 5885
    BurstCoalesceALTERA = 5899
    BurstCoalesceINTEL = 5899
    CacheSizeALTERA = 5900
    CacheSizeINTEL = 5900
    DontStaticallyCoalesceALTERA = 5901
    DontStaticallyCoalesceINTEL = 5901
    PrefetchALTERA = 5902
    PrefetchINTEL = 5902
    StallEnableALTERA = 5905
    StallEnableINTEL = 5905
    FuseLoopsInFunctionALTERA = 5907
    FuseLoopsInFunctionINTEL = 5907
    MathOpDSPModeALTERA = 5909
    MathOpDSPModeINTEL = 5909
    AliasScopeINTEL = 5914
    NoAliasINTEL = 5915
    InitiationIntervalALTERA = 5917
    InitiationIntervalINTEL = 5917
    MaxConcurrencyALTERA = 5918
    MaxConcurrencyINTEL = 5918
    PipelineEnableALTERA = 5919
    PipelineEnableINTEL = 5919
    BufferLocationALTERA = 5921
    BufferLocationINTEL = 5921
    IOPipeStorageALTERA = 5944
    IOPipeStorageINTEL = 5944
    FunctionFloatingPointModeINTEL = 6080
    SingleElementVectorINTEL = 6085
    VectorComputeCallableFunctionINTEL = 6087
    MediaBlockIOINTEL = 6140
    StallFreeALTERA = 6151
    StallFreeINTEL = 6151
    FPMaxErrorDecorationINTEL = 6170
    LatencyControlLabelALTERA = 6172
    LatencyControlLabelINTEL = 6172
    LatencyControlConstraintALTERA = 6173
    LatencyControlConstraintINTEL = 6173
    ConduitKernelArgumentALTERA = 6175
    ConduitKernelArgumentINTEL = 6175
    RegisterMapKernelArgumentALTERA = 6176
    RegisterMapKernelArgumentINTEL = 6176
    MMHostInterfaceAddressWidthALTERA = 6177
    MMHostInterfaceAddressWidthINTEL = 6177
    MMHostInterfaceDataWidthALTERA = 6178
    MMHostInterfaceDataWidthINTEL = 6178
    MMHostInterfaceLatencyALTERA = 6179
    MMHostInterfaceLatencyINTEL = 6179
    MMHostInterfaceReadWriteModeALTERA = 6180
    MMHostInterfaceReadWriteModeINTEL = 6180
    MMHostInterfaceMaxBurstALTERA = 6181
    MMHostInterfaceMaxBurstINTEL = 6181
    MMHostInterfaceWaitRequestALTERA = 6182
    MMHostInterfaceWaitRequestINTEL = 6182
    StableKernelArgumentALTERA = 6183
    StableKernelArgumentINTEL = 6183
    HostAccessINTEL = 6188
    InitModeALTERA = 6190
    InitModeINTEL = 6190
    ImplementInRegisterMapALTERA = 6191
    ImplementInRegisterMapINTEL = 6191
    ConditionalINTEL = 6247
    CacheControlLoadINTEL = 6442
    CacheControlStoreINTEL = 6443
    IntrinsicSAMSUNG = 7040


class Dim:
    Dim1D = 0
    Dim2D = 1
    Dim3D = 2
    Cube = 3
    Rect = 4
    Buffer = 5
    SubpassData = 6
    TileImageDataEXT = 4173


class ExecutionMode:
    Invocations = 0
    SpacingEqual = 1
    SpacingFractionalEven = 2
    SpacingFractionalOdd = 3
    VertexOrderCw = 4
    VertexOrderCcw = 5
    PixelCenterInteger = 6
    OriginUpperLeft = 7
    OriginLowerLeft = 8
    EarlyFragmentTests = 9
    PointMode = 10
    Xfb = 11
    DepthReplacing = 12
    DepthGreater = 14
    DepthLess = 15
    DepthUnchanged = 16
    LocalSize = 17
    LocalSizeHint = 18
    InputPoints = 19
    InputLines = 20
    InputLinesAdjacency = 21
    Triangles = 22
    InputTrianglesAdjacency = 23
    Quads = 24
    Isolines = 25
    OutputVertices = 26
    OutputPoints = 27
    OutputLineStrip = 28
    OutputTriangleStrip = 29
    VecTypeHint = 30
    ContractionOff = 31
    Initializer = 33
    Finalizer = 34
    SubgroupSize = 35
    SubgroupsPerWorkgroup = 36
    SubgroupsPerWorkgroupId = 37
    LocalSizeId = 38
    LocalSizeHintId = 39
    NonCoherentColorAttachmentReadEXT = 4169
    NonCoherentDepthAttachmentReadEXT = 4170
    NonCoherentStencilAttachmentReadEXT = 4171
    SubgroupUniformControlFlowKHR = 4421
    PostDepthCoverage = 4446
    DenormPreserve = 4459
    DenormFlushToZero = 4460
    SignedZeroInfNanPreserve = 4461
    RoundingModeRTE = 4462
    RoundingModeRTZ = 4463
    NonCoherentTileAttachmentReadQCOM = 4489
    TileShadingRateQCOM = 4490
    EarlyAndLateFragmentTestsAMD = 5017
    StencilRefReplacingEXT = 5027
    CoalescingAMDX = 5069
    IsApiEntryAMDX = 5070
    MaxNodeRecursionAMDX = 5071
    StaticNumWorkgroupsAMDX = 5072
    ShaderIndexAMDX = 5073
    MaxNumWorkgroupsAMDX = 5077
    StencilRefUnchangedFrontAMD = 5079
    StencilRefGreaterFrontAMD = 5080
    StencilRefLessFrontAMD = 5081
    StencilRefUnchangedBackAMD = 5082
    StencilRefGreaterBackAMD = 5083
    StencilRefLessBackAMD = 5084
    QuadDerivativesKHR = 5088
    RequireFullQuadsKHR = 5089
    SharesInputWithAMDX = 5102
    ArithmeticPoisonKHR = 5157
    OutputLinesEXT = 5269
    OutputLinesNV = 5269
    OutputPrimitivesEXT = 5270
    OutputPrimitivesNV = 5270
    DerivativeGroupQuadsKHR = 5289
    DerivativeGroupQuadsNV = 5289
    DerivativeGroupLinearKHR = 5290
    DerivativeGroupLinearNV = 5290
    OutputTrianglesEXT = 5298
    OutputTrianglesNV = 5298
    PixelInterlockOrderedEXT = 5366
    PixelInterlockUnorderedEXT = 5367
    SampleInterlockOrderedEXT = 5368
    SampleInterlockUnorderedEXT = 5369
    ShadingRateInterlockOrderedEXT = 5370
    ShadingRateInterlockUnorderedEXT = 5371
    Shader64BitIndexingEXT = 5427
    SharedLocalMemorySizeINTEL = 5618
    RoundingModeRTPINTEL = 5620
    RoundingModeRTNINTEL = 5621
    FloatingPointModeALTINTEL = 5622
    FloatingPointModeIEEEINTEL = 5623
    MaxWorkgroupSizeINTEL = 5893
    MaxWorkDimINTEL = 5894
    NoGlobalOffsetINTEL = 5895
    NumSIMDWorkitemsINTEL = 5896
    SchedulerTargetFmaxMhzINTEL = 5903
    MaximallyReconvergesKHR = 6023
    FPFastMathDefault = 6028
    OpacityMicromapIdKHR = 6031
    StreamingInterfaceINTEL = 6154
    RegisterMapInterfaceINTEL = 6160
    NamedBarrierCountINTEL = 6417
    MaximumRegistersINTEL = 6461
    MaximumRegistersIdINTEL = 6462
    NamedMaximumRegistersINTEL = 6463


class ExecutionModel:
    Vertex = 0
    TessellationControl = 1
    TessellationEvaluation = 2
    Geometry = 3
    Fragment = 4
    GLCompute = 5
    Kernel = 6
    TaskNV = 5267
    MeshNV = 5268
    RayGenerationKHR = 5313
    RayGenerationNV = 5313
    IntersectionKHR = 5314
    IntersectionNV = 5314
    AnyHitKHR = 5315
    AnyHitNV = 5315
    ClosestHitKHR = 5316
    ClosestHitNV = 5316
    MissKHR = 5317
    MissNV = 5317
    CallableKHR = 5318
    CallableNV = 5318
    TaskEXT = 5364
    MeshEXT = 5365


class FPEncoding:
    BFloat16KHR = 0
    Float8E4M3EXT = 4214
    Float8E5M2EXT = 4215
    Float6E2M3EXT = 4223
    Float6E3M2EXT = 4224
    Float4E2M1EXT = 4225
    Float8UnsignedE8M0EXT = 4226
    MXInt8EXT = 4227


class ImageFormat:
    Unknown = 0
    Rgba32f = 1
    Rgba16f = 2
    R32f = 3
    Rgba8 = 4
    Rgba8Snorm = 5
    Rg32f = 6
    Rg16f = 7
    R11fG11fB10f = 8
    R16f = 9
    Rgba16 = 10
    Rgb10A2 = 11
    Rg16 = 12
    Rg8 = 13
    R16 = 14
    R8 = 15
    Rgba16Snorm = 16
    Rg16Snorm = 17
    Rg8Snorm = 18
    R16Snorm = 19
    R8Snorm = 20
    Rgba32i = 21
    Rgba16i = 22
    Rgba8i = 23
    R32i = 24
    Rg32i = 25
    Rg16i = 26
    Rg8i = 27
    R16i = 28
    R8i = 29
    Rgba32ui = 30
    Rgba16ui = 31
    Rgba8ui = 32
    R32ui = 33
    Rgb10a2ui = 34
    Rg32ui = 35
    Rg16ui = 36
    Rg8ui = 37
    R16ui = 38
    R8ui = 39
    R64ui = 40
    R64i = 41


class Scope:
    CrossDevice = 0
    Device = 1
    Workgroup = 2
    Subgroup = 3
    Invocation = 4
    QueueFamily = 5
    QueueFamilyKHR = 5
    ShaderCallKHR = 6


class SourceLanguage:
    Unknown = 0
    ESSL = 1
    GLSL = 2
    OpenCL_C = 3
    OpenCL_CPP = 4
    HLSL = 5
    CPP_for_OpenCL = 6
    SYCL = 7
    HERO_C = 8
    NZSL = 9
    WGSL = 10
    Slang = 11
    Zig = 12
    Rust = 13
    Pred = 14
    ApilaJai = 15


class StorageClass:
    UniformConstant = 0
    Input = 1
    Uniform = 2
    Output = 3
    Workgroup = 4
    CrossWorkgroup = 5
    Private = 6
    Function = 7
    Generic = 8
    PushConstant = 9
    AtomicCounter = 10
    Image = 11
    StorageBuffer = 12
    TileImageEXT = 4172
    TileAttachmentQCOM = 4491
    NodePayloadAMDX = 5068
    CallableDataKHR = 5328
    CallableDataNV = 5328
    IncomingCallableDataKHR = 5329
    IncomingCallableDataNV = 5329
    RayPayloadKHR = 5338
    RayPayloadNV = 5338
    HitAttributeKHR = 5339
    HitAttributeNV = 5339
    IncomingRayPayloadKHR = 5342
    IncomingRayPayloadNV = 5342
    ShaderRecordBufferKHR = 5343
    ShaderRecordBufferNV = 5343
    PhysicalStorageBuffer = 5349
    PhysicalStorageBufferEXT = 5349
    HitObjectAttributeNV = 5385
    TaskPayloadWorkgroupEXT = 5402
    HitObjectAttributeEXT = 5411
    CodeSectionINTEL = 5605
    DeviceOnlyALTERA = 5936
    DeviceOnlyINTEL = 5936
    HostOnlyALTERA = 5937
    HostOnlyINTEL = 5937


# fmt: off
CLASSES = {
    "Miscellaneous": {
        0, 1, 321, 4460, 5158, 5159, 5363, 5630, 5631, 6145,
    },
    "Debug": {
        2, 3, 4, 5, 6, 7, 8, 317, 330,
    },
    "Extension": {
        10, 11, 12, 4433, 6248,
    },
    "Mode-Setting": {
        14, 15, 16, 17, 331, 6249, 6250,
    },
    "Type-Declaration": {
        19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32,
        33, 34, 35, 36, 37, 38, 39, 322, 327, 4163, 4190, 4417, 4456, 4472,
        5115, 5281, 5288, 5313, 5341, 5358, 5370, 5371, 6086, 6090,
    },
    "Constant-Creation": {
        41, 42, 43, 44, 45, 46, 48, 49, 50, 51, 52, 4461, 4462, 5129,
        5147, 5148, 6091, 6092, 6251, 6252, 6253,
    },
    "Function": {
        54, 55, 56, 57, 5366, 5369,
    },
    "Memory": {
        59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 401, 402,
        403, 4418, 4419, 4420, 4423, 4424, 4425, 4426, 4457, 4458, 5119, 5126, 5302, 5303,
        5367, 5368, 5398, 5818, 5819, 5820, 6244, 6258, 6259, 6428, 6429,
    },
    "Annotation": {
        71, 72, 73, 74, 75, 332, 5127, 5632, 5633,
    },
    "Composite": {
        77, 78, 79, 80, 81, 82, 83, 84, 400, 4463, 4540, 4541, 4542, 6096,
        6254,
    },
    "Image": {
        86, 87, 88, 89, 90, 91, 92, 93, 94, 95, 96, 97, 98, 99,
        100, 101, 102, 103, 104, 105, 106, 107, 305, 306, 307, 308, 309, 310,
        311, 312, 313, 314, 315, 316, 320, 4160, 4161, 4162, 4480, 4481, 4482, 4483,
        4500, 4501, 4502, 4503, 4545, 5283, 6529, 6530, 6531,
    },
    "Conversion": {
        109, 110, 111, 112, 113, 114, 115, 116, 117, 118, 119, 120, 121, 122,
        123, 124, 4195, 4497, 5293, 5390, 6116, 6117, 6426,
    },
    "Arithmetic": {
        126, 127, 128, 129, 130, 131, 132, 133, 134, 135, 136, 137, 138, 139,
        140, 141, 142, 143, 144, 145, 146, 147, 148, 149, 150, 151, 152, 4427,
        4450, 4451, 4452, 4453, 4454, 4455, 4459,
    },
    "Relational_and_Logical": {
        154, 155, 156, 157, 158, 159, 160, 161, 162, 163, 164, 165, 166, 167,
        168, 169, 170, 171, 172, 173, 174, 175, 176, 177, 178, 179, 180, 181,
        182, 183, 184, 185, 186, 187, 188, 189, 190, 191,
    },
    "Bit": {
        194, 195, 196, 197, 198, 199, 200, 201, 202, 203, 204, 205, 6242,
    },
    "Derivative": {
        207, 208, 209, 210, 211, 212, 213, 214, 215,
    },
    "Primitive": {
        218, 219, 220, 221,
    },
    "Barrier": {
        224, 225, 328, 329, 6142, 6143,
    },
    "Atomic": {
        227, 228, 229, 230, 231, 232, 233, 234, 235, 236, 237, 238, 239, 240,
        241, 242, 318, 319, 5614, 5615, 6035,
    },
    "Control-Flow": {
        245, 246, 247, 248, 249, 250, 251, 252, 253, 254, 255, 256, 257, 4416,
        5121, 5380,
    },
    "Group": {
        259, 260, 261, 262, 263, 264, 265, 266, 267, 268, 269, 270, 271, 4421,
        4422, 4428, 4429, 4430, 4431, 4432, 4434, 5000, 5001, 5002, 5003, 5004, 5005, 5006,
        5007, 5571, 5572, 5573, 5574, 5575, 5576, 5577, 5578, 5580, 5581, 6221, 6231, 6232,
        6233, 6234, 6235, 6237, 6401, 6402, 6403, 6404, 6405, 6406, 6407, 6408,
    },
    "Pipe": {
        274, 275, 276, 277, 278, 279, 280, 281, 282, 283, 284, 285, 286, 287,
        288, 323, 324,
    },
    "Device-Side_Enqueue": {
        291, 292, 293, 294, 295, 296, 297, 298, 299, 300, 301, 302, 303, 304,
        325, 326,
    },
    "Non-Uniform": {
        333, 334, 335, 336, 337, 338, 339, 340, 341, 342, 343, 344, 345, 346,
        347, 348, 349, 350, 351, 352, 353, 354, 355, 356, 357, 358, 359, 360,
        361, 362, 363, 364, 365, 366, 5110, 5111, 5296,
    },
    "Tensor": {
        4164, 4165, 4166,
    },
    "Graph": {
        4181, 4182, 4183, 4184, 4185, 4186,
    },
    "Reserved": {
        4445, 4446, 4447, 4448, 4449, 4473, 4474, 4475, 4476, 4477, 4479, 5011, 5012, 5056,
        5074, 5075, 5076, 5078, 5090, 5101, 5103, 5104, 5249, 5250, 5251, 5252, 5253, 5254,
        5255, 5256, 5257, 5258, 5259, 5260, 5261, 5262, 5263, 5264, 5265, 5266, 5267, 5268,
        5269, 5270, 5271, 5272, 5273, 5274, 5275, 5276, 5277, 5278, 5279, 5280, 5289, 5290,
        5291, 5292, 5294, 5295, 5299, 5300, 5301, 5304, 5305, 5306, 5307, 5308, 5309, 5310,
        5311, 5312, 5314, 5315, 5316, 5317, 5318, 5319, 5320, 5321, 5322, 5323, 5324, 5325,
        5326, 5327, 5328, 5329, 5330, 5331, 5332, 5333, 5334, 5335, 5336, 5337, 5338, 5339,
        5340, 5344, 5345, 5346, 5347, 5348, 5349, 5350, 5351, 5352, 5359, 5360, 5361, 5362,
        5364, 5365, 5372, 5373, 5374, 5375, 5376, 5377, 5378, 5379, 5381, 5382, 5384, 5391,
        5392, 5393, 5394, 5395, 5396, 5397, 5427, 5428, 5429, 5430, 5431, 5432, 5433, 5434,
        5435, 5436, 5437, 5438, 5439, 5585, 5586, 5587, 5588, 5589, 5590, 5591, 5592, 5593,
        5594, 5595, 5596, 5597, 5598, 5887, 6016, 6017, 6018, 6019, 6020, 6021, 6022, 6023,
        6024, 6025, 6026, 6027, 6028, 6029, 6030, 6031, 6032, 6916, 6917, 6918,
    },
    "@exclude": {
        5600, 5601, 5609, 5610, 5611, 5699, 5700, 5701, 5702, 5703, 5704, 5705, 5706, 5707,
        5708, 5709, 5710, 5711, 5712, 5713, 5714, 5715, 5716, 5717, 5718, 5719, 5720, 5721,
        5722, 5723, 5724, 5725, 5726, 5727, 5728, 5729, 5730, 5731, 5732, 5733, 5734, 5735,
        5736, 5737, 5738, 5739, 5740, 5741, 5742, 5743, 5744, 5745, 5746, 5747, 5748, 5749,
        5750, 5751, 5752, 5753, 5754, 5755, 5756, 5757, 5758, 5759, 5760, 5761, 5762, 5763,
        5764, 5765, 5766, 5767, 5768, 5769, 5770, 5771, 5772, 5773, 5774, 5775, 5776, 5777,
        5778, 5779, 5780, 5781, 5782, 5783, 5784, 5785, 5786, 5787, 5788, 5789, 5790, 5791,
        5792, 5793, 5794, 5795, 5796, 5797, 5798, 5799, 5800, 5801, 5802, 5803, 5804, 5805,
        5806, 5807, 5808, 5809, 5810, 5811, 5812, 5813, 5814, 5815, 5816, 5840, 5841, 5842,
        5843, 5846, 5847, 5848, 5849, 5850, 5851, 5852, 5853, 5854, 5855, 5856, 5857, 5858,
        5859, 5860, 5861, 5862, 5863, 5864, 5865, 5866, 5867, 5868, 5869, 5870, 5871, 5872,
        5873, 5874, 5875, 5876, 5877, 5878, 5879, 5880, 5881, 5882, 5911, 5912, 5913, 5923,
        5924, 5925, 5926, 5927, 5928, 5929, 5930, 5931, 5932, 5933, 5934, 5938, 5946, 5947,
        5949, 6163, 6164, 6165, 6166, 6199,
    },
}
"""The opcodes of each class in the specification."""
# fmt: on

# fmt: off
TYPED = {
    1, 12, 41, 42, 43, 44, 45, 46, 48, 49, 50, 51, 52, 54,
    55, 57, 59, 60, 61, 65, 66, 67, 68, 69, 70, 77, 78, 79,
    80, 81, 82, 83, 84, 86, 87, 88, 89, 90, 91, 92, 93, 94,
    95, 96, 97, 98, 100, 101, 102, 103, 104, 105, 106, 107, 109, 110,
    111, 112, 113, 114, 115, 116, 117, 118, 119, 120, 121, 122, 123, 124,
    126, 127, 128, 129, 130, 131, 132, 133, 134, 135, 136, 137, 138, 139,
    140, 141, 142, 143, 144, 145, 146, 147, 148, 149, 150, 151, 152, 154,
    155, 156, 157, 158, 159, 160, 161, 162, 163, 164, 165, 166, 167, 168,
    169, 170, 171, 172, 173, 174, 175, 176, 177, 178, 179, 180, 181, 182,
    183, 184, 185, 186, 187, 188, 189, 190, 191, 194, 195, 196, 197, 198,
    199, 200, 201, 202, 203, 204, 205, 207, 208, 209, 210, 211, 212, 213,
    214, 215, 227, 229, 230, 231, 232, 233, 234, 235, 236, 237, 238, 239,
    240, 241, 242, 245, 259, 261, 262, 263, 264, 265, 266, 267, 268, 269,
    270, 271, 274, 275, 276, 277, 278, 279, 282, 283, 284, 285, 286, 291,
    292, 293, 294, 295, 296, 299, 300, 303, 304, 305, 306, 307, 308, 309,
    310, 311, 312, 313, 314, 315, 316, 318, 320, 321, 323, 324, 325, 326,
    328, 333, 334, 335, 336, 337, 338, 339, 340, 341, 342, 343, 344, 345,
    346, 347, 348, 349, 350, 351, 352, 353, 354, 355, 356, 357, 358, 359,
    360, 361, 362, 363, 364, 365, 366, 400, 401, 402, 403, 4160, 4161, 4162,
    4164, 4166, 4181, 4183, 4184, 4195, 4418, 4419, 4420, 4421, 4422, 4423, 4424, 4425,
    4427, 4428, 4429, 4430, 4431, 4432, 4433, 4434, 4447, 4450, 4451, 4452, 4453, 4454,
    4455, 4457, 4459, 4460, 4461, 4462, 4463, 4477, 4479, 4480, 4481, 4482, 4483, 4497,
    4500, 4501, 4502, 4503, 4540, 4541, 4542, 4545, 5000, 5001, 5002, 5003, 5004, 5005,
    5006, 5007, 5011, 5012, 5056, 5074, 5078, 5090, 5101, 5110, 5111, 5119, 5126, 5129,
    5147, 5148, 5158, 5159, 5252, 5253, 5254, 5255, 5257, 5258, 5265, 5267, 5268, 5269,
    5270, 5271, 5272, 5273, 5274, 5275, 5276, 5277, 5278, 5283, 5289, 5292, 5293, 5296,
    5300, 5301, 5302, 5307, 5308, 5320, 5322, 5323, 5324, 5325, 5326, 5327, 5328, 5329,
    5330, 5331, 5332, 5333, 5334, 5340, 5345, 5346, 5347, 5348, 5349, 5350, 5351, 5352,
    5359, 5361, 5362, 5363, 5366, 5367, 5369, 5372, 5373, 5374, 5375, 5376, 5377, 5378,
    5379, 5381, 5382, 5384, 5390, 5391, 5392, 5393, 5394, 5395, 5396, 5398, 5427, 5428,
    5429, 5430, 5431, 5432, 5433, 5434, 5435, 5436, 5437, 5438, 5439, 5571, 5572, 5573,
    5574, 5575, 5577, 5580, 5585, 5586, 5587, 5588, 5589, 5590, 5591, 5592, 5593, 5594,
    5595, 5596, 5597, 5598, 5600, 5601, 5610, 5611, 5614, 5615, 5631, 5699, 5713, 5714,
    5715, 5716, 5717, 5718, 5719, 5720, 5721, 5722, 5723, 5724, 5725, 5726, 5727, 5728,
    5729, 5730, 5731, 5732, 5733, 5734, 5735, 5736, 5737, 5738, 5739, 5740, 5741, 5742,
    5743, 5744, 5745, 5746, 5747, 5748, 5749, 5750, 5751, 5752, 5753, 5754, 5755, 5756,
    5757, 5758, 5759, 5760, 5761, 5762, 5763, 5764, 5765, 5766, 5767, 5768, 5769, 5770,
    5771, 5772, 5773, 5774, 5775, 5776, 5777, 5778, 5779, 5780, 5781, 5782, 5783, 5784,
    5785, 5786, 5787, 5788, 5789, 5790, 5791, 5792, 5793, 5794, 5795, 5796, 5797, 5798,
    5799, 5800, 5801, 5802, 5803, 5804, 5805, 5806, 5807, 5808, 5809, 5810, 5811, 5812,
    5813, 5814, 5815, 5816, 5818, 5819, 5840, 5841, 5842, 5843, 5846, 5847, 5848, 5849,
    5850, 5851, 5852, 5853, 5854, 5855, 5856, 5857, 5858, 5859, 5860, 5861, 5862, 5863,
    5864, 5865, 5866, 5867, 5868, 5869, 5870, 5871, 5872, 5873, 5874, 5875, 5876, 5877,
    5878, 5879, 5880, 5881, 5882, 5923, 5924, 5925, 5926, 5927, 5928, 5929, 5930, 5931,
    5932, 5933, 5934, 5938, 5949, 6016, 6017, 6018, 6019, 6020, 6021, 6022, 6023, 6024,
    6025, 6026, 6027, 6028, 6029, 6030, 6031, 6032, 6035, 6116, 6117, 6145, 6163, 6165,
    6237, 6242, 6244, 6251, 6252, 6253, 6254, 6258, 6401, 6402, 6403, 6404, 6405, 6406,
    6407, 6408, 6426, 6428, 6529, 6530, 6531, 6916, 6917, 6918,
}
"""The opcodes whose first two operands are a type and an id."""
# fmt: on

# fmt: off
OPERANDS = {
    "iiiiiiiiiiiiiiil": {
        5292,
    },
    "iiiiiiiiiiiil": {
        5289,
    },
    "iiiiiiiiill": {
        4434,
    },
    "iiiiiil": {
        5398, 6237,
    },
    "iiiiiili": {
        4545, 5283,
    },
    "iiiiil": {
        4453, 4454, 4455, 4457, 4459, 5359, 6258,
    },
    "iiiiili": {
        89, 90, 93, 94, 96, 97, 307, 308, 311, 312, 314, 315,
    },
    "iiiiill": {
        5367,
    },
    "iiiil": {
        79, 82, 4164, 4425, 4450, 4451, 4452, 4458, 5302, 5360,
    },
    "iiiili": {
        87, 88, 91, 92, 95, 98, 305, 306, 309, 310, 313, 320,
    },
    "iiil": {
        61, 68, 81, 123, 250, 4165, 5303, 6259,
    },
    "iiili": {
        12, 99, 264, 265, 266, 267, 268, 269, 270, 271, 342, 4433, 5000, 5001,
        5002, 5003, 5004, 5005, 5006, 5007, 5366, 6401, 6402, 6403, 6404, 6405, 6406, 6407,
        6408,
    },
    "iiilii": {
        349, 350, 351, 352, 353, 354, 355, 356, 357, 358, 359, 360, 361, 362,
        363, 364, 6428,
    },
    "iiill": {
        64, 5368,
    },
    "iil": {
        23, 24, 43, 50, 52, 62, 246, 251, 4181, 5147, 5148, 6221, 6253,
    },
    "iili": {
        54, 59, 6429,
    },
    "iilii": {
        4418,
    },
    "iill": {
        63, 6251,
    },
    "iilll": {
        45, 323,
    },
    "iillll": {
        6252,
    },
    "iilllllll": {
        25,
    },
    "il": {
        5, 7, 11, 16, 31, 38, 39, 71, 75, 247, 256, 257, 331, 332,
        4417, 5103, 5104, 5115, 5632, 6086, 6248, 6250,
    },
    "ili": {
        32, 4182, 4190,
    },
    "ilili": {
        6249,
    },
    "ill": {
        6, 8, 21, 22, 72, 5127, 5633,
    },
    "l": {
        2, 4, 10, 17, 330, 5397, 5887,
    },
    "lili": {
        15,
    },
    "ll": {
        14,
    },
    "llil": {
        3,
    },
}
"""The opcodes that have literals (l) among their ids (i). The last letter repeats."""
# fmt: on

CAPABILITY_EXTENSIONS = {
    18: ["SPV_AMD_shader_ballot"],
    4165: ["SPV_ARM_core_builtins"],
    4166: ["SPV_EXT_shader_tile_image"],
    4167: ["SPV_EXT_shader_tile_image"],
    4168: ["SPV_EXT_shader_tile_image"],
    4174: ["SPV_ARM_tensors"],
    4175: ["SPV_ARM_tensors"],
    4176: ["SPV_ARM_tensors"],
    4191: ["SPV_ARM_graph"],
    4201: ["SPV_ARM_cooperative_matrix_layouts"],
    4212: ["SPV_EXT_float8"],
    4213: ["SPV_EXT_float8"],
    4228: ["SPV_EXT_ocp_microscaling_types"],
    4229: ["SPV_EXT_ocp_microscaling_types"],
    4230: ["SPV_EXT_ocp_microscaling_types"],
    4231: ["SPV_EXT_ocp_microscaling_types"],
    4232: ["SPV_EXT_ocp_microscaling_types"],
    4422: ["SPV_KHR_fragment_shading_rate"],
    4423: ["SPV_KHR_shader_ballot"],
    4427: ["SPV_KHR_shader_draw_parameters"],
    4428: ["SPV_KHR_workgroup_memory_explicit_layout"],
    4429: ["SPV_KHR_workgroup_memory_explicit_layout"],
    4430: ["SPV_KHR_workgroup_memory_explicit_layout"],
    4431: ["SPV_KHR_subgroup_vote"],
    4433: ["SPV_KHR_16bit_storage"],
    4434: ["SPV_KHR_16bit_storage"],
    4435: ["SPV_KHR_16bit_storage"],
    4436: ["SPV_KHR_16bit_storage"],
    4437: ["SPV_KHR_device_group"],
    4439: ["SPV_KHR_multiview"],
    4441: ["SPV_KHR_variable_pointers"],
    4442: ["SPV_KHR_variable_pointers"],
    4445: ["SPV_KHR_shader_atomic_counter_ops"],
    4447: ["SPV_KHR_post_depth_coverage"],
    4448: ["SPV_KHR_8bit_storage"],
    4449: ["SPV_KHR_8bit_storage"],
    4450: ["SPV_KHR_8bit_storage"],
    4464: ["SPV_KHR_float_controls"],
    4465: ["SPV_KHR_float_controls"],
    4466: ["SPV_KHR_float_controls"],
    4467: ["SPV_KHR_float_controls"],
    4468: ["SPV_KHR_float_controls"],
    4471: ["SPV_KHR_ray_query"],
    4472: ["SPV_KHR_ray_query"],
    4473: ["SPV_KHR_untyped_pointers"],
    4478: ["SPV_KHR_ray_query", "SPV_KHR_ray_tracing"],
    4479: ["SPV_KHR_ray_tracing"],
    4484: ["SPV_QCOM_image_processing"],
    4485: ["SPV_QCOM_image_processing"],
    4486: ["SPV_QCOM_image_processing"],
    4495: ["SPV_QCOM_tile_shading"],
    4496: ["SPV_QCOM_cooperative_matrix_conversion"],
    4498: ["SPV_QCOM_image_processing2"],
    4539: ["SPV_QCOM_multiple_wait_queues"],
    4543: ["SPV_QCOM_image_processing3"],
    4544: ["SPV_QCOM_image_processing3"],
    5008: ["SPV_AMD_gpu_shader_half_float_fetch"],
    5009: ["SPV_AMD_texture_gather_bias_lod"],
    5010: ["SPV_AMD_shader_fragment_mask"],
    5013: ["SPV_EXT_shader_stencil_export"],
    5015: ["SPV_AMD_shader_image_load_store_lod"],
    5016: ["SPV_EXT_shader_image_int64"],
    5055: ["SPV_KHR_shader_clock"],
    5067: ["SPV_AMDX_shader_enqueue"],
    5087: ["SPV_KHR_quad_control"],
    5112: ["SPV_INTEL_int4"],
    5114: ["SPV_INTEL_int4"],
    5116: ["SPV_KHR_bfloat16"],
    5117: ["SPV_KHR_bfloat16"],
    5118: ["SPV_KHR_bfloat16"],
    5120: ["SPV_KHR_abort"],
    5128: ["SPV_EXT_descriptor_heap"],
    5146: ["SPV_KHR_constant_data"],
    5156: ["SPV_KHR_poison_freeze"],
    5181: ["SPV_AMD_weak_linkage"],
    5249: ["SPV_NV_sample_mask_override_coverage"],
    5251: ["SPV_NV_geometry_shader_passthrough"],
    5254: ["SPV_EXT_shader_viewport_index_layer", "SPV_NV_viewport_array2"],
    5255: ["SPV_NV_viewport_array2"],
    5259: ["SPV_NV_stereo_view_rendering"],
    5260: ["SPV_NVX_multiview_per_view_attributes"],
    5265: ["SPV_EXT_fragment_fully_covered"],
    5266: ["SPV_NV_mesh_shader"],
    5282: ["SPV_NV_shader_image_footprint"],
    5283: ["SPV_EXT_mesh_shader"],
    5284: ["SPV_NV_fragment_shader_barycentric", "SPV_KHR_fragment_shader_barycentric"],
    5288: ["SPV_NV_compute_shader_derivatives", "SPV_KHR_compute_shader_derivatives"],
    5291: ["SPV_EXT_fragment_invocation_density", "SPV_NV_shading_rate"],
    5297: ["SPV_NV_shader_subgroup_partitioned", "SPV_EXT_shader_subgroup_partitioned"],
    5301: ["SPV_EXT_descriptor_indexing"],
    5302: ["SPV_EXT_descriptor_indexing"],
    5303: ["SPV_EXT_descriptor_indexing"],
    5304: ["SPV_EXT_descriptor_indexing"],
    5305: ["SPV_EXT_descriptor_indexing"],
    5306: ["SPV_EXT_descriptor_indexing"],
    5307: ["SPV_EXT_descriptor_indexing"],
    5308: ["SPV_EXT_descriptor_indexing"],
    5309: ["SPV_EXT_descriptor_indexing"],
    5310: ["SPV_EXT_descriptor_indexing"],
    5311: ["SPV_EXT_descriptor_indexing"],
    5312: ["SPV_EXT_descriptor_indexing"],
    5336: ["SPV_KHR_ray_tracing_position_fetch"],
    5340: ["SPV_NV_ray_tracing"],
    5341: ["SPV_NV_ray_tracing_motion_blur"],
    5345: ["SPV_KHR_vulkan_memory_model"],
    5346: ["SPV_KHR_vulkan_memory_model"],
    5347: ["SPV_EXT_physical_storage_buffer", "SPV_KHR_physical_storage_buffer"],
    5350: ["SPV_NV_compute_shader_derivatives", "SPV_KHR_compute_shader_derivatives"],
    5353: ["SPV_KHR_ray_tracing"],
    5357: ["SPV_NV_cooperative_matrix"],
    5363: ["SPV_EXT_fragment_shader_interlock"],
    5372: ["SPV_EXT_fragment_shader_interlock"],
    5373: ["SPV_NV_shader_sm_builtins"],
    5378: ["SPV_EXT_fragment_shader_interlock"],
    5379: ["SPV_EXT_demote_to_helper_invocation"],
    5380: ["SPV_NV_displacement_micromap"],
    5381: ["SPV_KHR_opacity_micromap", "SPV_EXT_opacity_micromap"],
    5383: ["SPV_NV_shader_invocation_reorder"],
    5388: ["SPV_EXT_shader_invocation_reorder"],
    5390: ["SPV_NV_bindless_texture"],
    5391: ["SPV_KHR_ray_tracing_position_fetch"],
    5394: ["SPV_NV_cooperative_vector"],
    5404: ["SPV_NV_shader_atomic_fp16_vector"],
    5409: ["SPV_NV_displacement_micromap"],
    5414: ["SPV_NV_raw_access_chains"],
    5418: ["SPV_NV_linear_swept_spheres"],
    5419: ["SPV_NV_linear_swept_spheres"],
    5423: ["SPV_NV_push_constant_bank"],
    5425: ["SPV_EXT_long_vector"],
    5426: ["SPV_EXT_shader_64bit_indexing"],
    5429: ["SPV_EXT_cooperative_matrix_maintenance1"],
    5430: ["SPV_EXT_cooperative_matrix_maintenance1", "SPV_NV_cooperative_matrix2"],
    5431: ["SPV_NV_cooperative_matrix2"],
    5432: ["SPV_EXT_cooperative_matrix_maintenance1", "SPV_NV_cooperative_matrix2"],
    5433: ["SPV_NV_cooperative_matrix2"],
    5434: ["SPV_NV_cooperative_matrix2"],
    5435: ["SPV_NV_cooperative_vector"],
    5437: ["SPV_NV_cluster_acceleration_structure"],
    5438: ["SPV_EXT_cooperative_matrix_maintenance1"],
    5439: ["SPV_NV_tensor_addressing"],
    5447: ["SPV_NV_cooperative_matrix_decode_vector"],
    5568: ["SPV_INTEL_subgroups"],
    5569: ["SPV_INTEL_subgroups"],
    5570: ["SPV_INTEL_subgroups"],
    5579: ["SPV_INTEL_media_block_io"],
    5582: ["SPV_INTEL_float_controls2"],
    5583: ["SPV_INTEL_float_controls2"],
    5584: ["SPV_INTEL_shader_integer_functions2"],
    5603: ["SPV_INTEL_function_pointers"],
    5604: ["SPV_INTEL_function_pointers"],
    5606: ["SPV_INTEL_inline_assembly"],
    5612: ["SPV_EXT_shader_atomic_float_min_max"],
    5613: ["SPV_EXT_shader_atomic_float_min_max"],
    5616: ["SPV_EXT_shader_atomic_float_min_max"],
    5617: ["SPV_INTEL_vector_compute"],
    5619: ["SPV_INTEL_vector_compute"],
    5629: ["SPV_KHR_expect_assume"],
    5696: ["SPV_INTEL_device_side_avc_motion_estimation"],
    5697: ["SPV_INTEL_device_side_avc_motion_estimation"],
    5698: ["SPV_INTEL_device_side_avc_motion_estimation"],
    5817: ["SPV_INTEL_variable_length_array"],
    5821: ["SPV_INTEL_float_controls2"],
    5824: ["SPV_ALTERA_fpga_memory_attributes", "SPV_INTEL_fpga_memory_attributes"],
    5837: ["SPV_INTEL_fp_fast_math_mode"],
    5844: ["SPV_ALTERA_arbitrary_precision_integers", "SPV_INTEL_arbitrary_precision_integers"],
    5845: [
        "SPV_ALTERA_arbitrary_precision_floating_point",
        "SPV_INTEL_arbitrary_precision_floating_point",
    ],
    5886: ["SPV_INTEL_unstructured_loop_controls"],
    5888: ["SPV_ALTERA_fpga_loop_controls", "SPV_INTEL_fpga_loop_controls"],
    5892: ["SPV_INTEL_kernel_attributes"],
    5897: ["SPV_INTEL_kernel_attributes"],
    5898: ["SPV_ALTERA_fpga_memory_accesses", "SPV_INTEL_fpga_memory_accesses"],
    5904: ["SPV_ALTERA_fpga_cluster_attributes", "SPV_INTEL_fpga_cluster_attributes"],
    5906: ["SPV_ALTERA_loop_fuse", "SPV_INTEL_loop_fuse"],
    5908: ["SPV_ALTERA_fpga_dsp_control", "SPV_INTEL_fpga_dsp_control"],
    5910: ["SPV_INTEL_memory_access_aliasing"],
    5916: [
        "SPV_ALTERA_fpga_invocation_pipelining_attributes",
        "SPV_INTEL_fpga_invocation_pipelining_attributes",
    ],
    5920: ["SPV_ALTERA_fpga_buffer_location", "SPV_INTEL_fpga_buffer_location"],
    5922: [
        "SPV_ALTERA_arbitrary_precision_fixed_point",
        "SPV_INTEL_arbitrary_precision_fixed_point",
    ],
    5935: ["SPV_ALTERA_usm_storage_classes", "SPV_INTEL_usm_storage_classes"],
    5939: ["SPV_ALTERA_runtime_aligned", "SPV_INTEL_runtime_aligned"],
    5943: ["SPV_ALTERA_io_pipes", "SPV_INTEL_io_pipes"],
    5945: ["SPV_ALTERA_blocking_pipes", "SPV_INTEL_blocking_pipes"],
    5948: ["SPV_ALTERA_fpga_reg", "SPV_INTEL_fpga_reg"],
    6016: ["SPV_KHR_integer_dot_product"],
    6017: ["SPV_KHR_integer_dot_product"],
    6018: ["SPV_KHR_integer_dot_product"],
    6019: ["SPV_KHR_integer_dot_product"],
    6020: ["SPV_KHR_ray_cull_mask"],
    6022: ["SPV_KHR_cooperative_matrix"],
    6024: ["SPV_EXT_replicated_composites"],
    6025: ["SPV_KHR_bit_instructions"],
    6026: ["SPV_KHR_subgroup_rotate"],
    6029: ["SPV_KHR_float_controls2"],
    6030: ["SPV_KHR_fma"],
    6032: ["SPV_KHR_opacity_micromap"],
    6033: ["SPV_EXT_shader_atomic_float_add"],
    6034: ["SPV_EXT_shader_atomic_float_add"],
    6089: ["SPV_INTEL_long_composites"],
    6094: ["SPV_EXT_optnone", "SPV_INTEL_optnone"],
    6095: ["SPV_EXT_shader_atomic_float16_add"],
    6114: ["SPV_INTEL_debug_module"],
    6115: ["SPV_INTEL_bfloat16_conversion"],
    6141: ["SPV_EXT_split_barrier", "SPV_INTEL_split_barrier"],
    6144: ["SPV_EXT_arithmetic_fence"],
    6150: ["SPV_ALTERA_fpga_cluster_attributes", "SPV_INTEL_fpga_cluster_attributes"],
    6161: ["SPV_INTEL_kernel_attributes"],
    6162: ["SPV_ALTERA_task_sequence", "SPV_INTEL_task_sequence"],
    6169: ["SPV_INTEL_fp_max_error"],
    6171: ["SPV_ALTERA_fpga_latency_control", "SPV_INTEL_fpga_latency_control"],
    6174: ["SPV_ALTERA_fpga_argument_interfaces", "SPV_INTEL_fpga_argument_interfaces"],
    6187: ["SPV_INTEL_global_variable_host_access"],
    6189: [
        "SPV_ALTERA_global_variable_fpga_decorations",
        "SPV_INTEL_global_variable_fpga_decorations",
    ],
    6220: ["SPV_INTEL_subgroup_buffer_prefetch"],
    6228: ["SPV_INTEL_2d_block_io"],
    6229: ["SPV_INTEL_2d_block_io"],
    6230: ["SPV_INTEL_2d_block_io"],
    6236: ["SPV_INTEL_subgroup_matrix_multiply_accumulate"],
    6241: ["SPV_INTEL_ternary_bitwise_function"],
    6243: ["SPV_INTEL_variable_length_array"],
    6245: ["SPV_INTEL_function_variants"],
    6246: ["SPV_INTEL_function_variants"],
    6257: ["SPV_INTEL_predicated_io"],
    6265: ["SPV_INTEL_rounded_divide_sqrt"],
    6400: ["SPV_KHR_uniform_group_instructions"],
    6425: ["SPV_INTEL_tensor_float32_conversion"],
    6427: ["SPV_INTEL_masked_gather_scatter"],
    6441: ["SPV_INTEL_cache_controls"],
    6460: ["SPV_INTEL_maximum_registers"],
    6528: ["SPV_INTEL_bindless_images"],
    6912: ["SPV_VALVE_mixed_float_dot_product"],
    6913: ["SPV_VALVE_mixed_float_dot_product"],
    6914: ["SPV_VALVE_mixed_float_dot_product"],
    6915: ["SPV_VALVE_mixed_float_dot_product"],
    7041: ["SPV_SAMSUNG_intrinsic"],
}
"""What brings a capability in."""

GENERATORS = {
    "Khronos": 0,
    "LunarG": 1,
    "Valve": 2,
    "Codeplay": 3,
    "NVIDIA": 4,
    "ARM": 47,
    "Khronos LLVM/SPIR-V Translator": 6,
    "Khronos SPIR-V Tools Assembler": 7,
    "Khronos Glslang Reference Front End": 8,
    "Qualcomm": 9,
    "AMD": 10,
    "Intel": 11,
    "Imagination": 12,
    "Google Shaderc over Glslang": 13,
    "Google spiregg": 14,
    "Google rspirv": 15,
    "X-LEGEND Mesa3D GLSL-IR/SPIR-V Translator": 16,
    "Khronos SPIR-V Tools Linker": 17,
    "Wine VKD3D Shader Compiler": 18,
    "Tellusim Clay Shader Compiler": 19,
    "W3C WebGPU Group WHLSL Shader Translator": 20,
    "Google Clspv": 21,
    "LLVM MLIR SPIR-V Serializer": 22,
    "Google Tint Compiler": 23,
    "Google ANGLE Shader Compiler": 24,
    "Netease Games Messiah Shader Compiler": 25,
    "Xenia Xenia Emulator Microcode Translator": 26,
    "Embark Studios Rust GPU Compiler Backend": 27,
    "gfx-rs community Naga": 28,
    "Mikkosoft Productions MSP Shader Compiler": 29,
    "SpvGenTwo community SpvGenTwo SPIR-V IR Tools": 30,
    "Google Skia SkSL": 31,
    "TornadoVM Beehive SPIRV Toolkit": 32,
    "DragonJoker ShaderWriter": 33,
    "Rayan Hatout SPIRVSmith": 34,
    "Saarland University Shady": 35,
    "Taichi Graphics Taichi": 36,
    "heroseh Hero C Compiler": 37,
    "Meta SparkSL": 38,
    "SirLynix Nazara ShaderLang Compiler": 39,
    "Khronos Slang Compiler": 40,
    "Zig Software Foundation Zig Compiler": 41,
    "Rendong Liang spq": 42,
    "LLVM LLVM SPIR-V Backend": 43,
    "Robert Konrad Kongruent": 44,
    "Kitsunebi Games Nuvk SPIR-V Emitter and DLSL compiler": 45,
    "Nintendo": 46,
    "Goopax": 48,
    "Icyllis Milica Arc3D Shader Compiler": 49,
    "Isochron Pred": 50,
    "apilatosba Apila Jai Compiler": 51,
}
"""The number that each tool puts in a header."""
