"""Sources that the tests of other packages compile too."""

import json

ASSEMBLY = """; Stores 42.
OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
OpDecorate %Cell BufferBlock
OpMemberDecorate %Cell 0 Offset 0
OpDecorate %cell DescriptorSet 0
OpDecorate %cell Binding 0
%void = OpTypeVoid
%function = OpTypeFunction %void
%uint = OpTypeInt 32 0
%Cell = OpTypeStruct %uint
%to_cell = OpTypePointer Uniform %Cell
%to_uint = OpTypePointer Uniform %uint
%cell = OpVariable %to_cell Uniform
%zero = OpConstant %uint 0
%answer = OpConstant %uint 42
%main = OpFunction %void None %function
%top = OpLabel
%at = OpAccessChain %to_uint %cell %zero
OpStore %at %answer
OpReturn
OpFunctionEnd
"""


def variants(*names):
    return f"t:\n  parameter_names_with_default_values: {{V: 1}}\n  shader_variants: {json.dumps([{'NAME': n} for n in names])}"
