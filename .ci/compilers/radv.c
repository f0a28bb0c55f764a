// radv FILE...: makes a pipeline of each SPIR-V shader on the first Vulkan device, which must be RADV's.
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

// The parameters, and WebGPU's default number of storage buffers.
enum { BINDINGS = 1 + 8 };

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

#define CALL(function, ...) require(function(__VA_ARGS__) == VK_SUCCESS, #function)

static VkDevice open_device(void) {
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo instance_info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .pApplicationInfo = &application,
    };
    VkInstance instance;
    CALL(vkCreateInstance, &instance_info, NULL, &instance);
    VkPhysicalDevice gpu;
    uint32_t count = 1;
    CALL(vkEnumeratePhysicalDevices, instance, &count, &gpu);
    require(count == 1, "finding a device");
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(gpu, &properties);
    require(properties.vendorID == 0x1002, "finding a device of AMD's");

    VkPhysicalDeviceRobustness2FeaturesEXT robustness = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT,
        .robustBufferAccess2 = VK_TRUE,
    };
    VkDeviceQueueCreateInfo queue = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueCount = 1,
        .pQueuePriorities = &(float){1},
    };
    VkDeviceCreateInfo device_info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = &robustness,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue,
        .enabledExtensionCount = 1,
        .ppEnabledExtensionNames = &(const char *){VK_EXT_ROBUSTNESS_2_EXTENSION_NAME},
        .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.robustBufferAccess = VK_TRUE, .shaderFloat64 = VK_TRUE},
    };
    VkDevice device;
    CALL(vkCreateDevice, gpu, &device_info, NULL, &device);
    return device;
}

static VkPipelineLayout pipeline_layout(VkDevice device) {
    VkDescriptorSetLayoutBinding bindings[BINDINGS];
    for (uint32_t index = 0; index < BINDINGS; index++) {
        bindings[index] = (VkDescriptorSetLayoutBinding){
            .binding = index,
            .descriptorType = index == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
            .descriptorCount = 1,
            .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
        };
    }
    VkDescriptorSetLayoutCreateInfo set_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = BINDINGS,
        .pBindings = bindings,
    };
    VkDescriptorSetLayout set;
    CALL(vkCreateDescriptorSetLayout, device, &set_info, NULL, &set);
    VkPipelineLayoutCreateInfo layout_info = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1,
        .pSetLayouts = &set,
    };
    VkPipelineLayout layout;
    CALL(vkCreatePipelineLayout, device, &layout_info, NULL, &layout);
    return layout;
}

static VkShaderModule read_module(VkDevice device, const char *path) {
    static uint32_t code[1 << 22];
    FILE *file = fopen(path, "rb");
    require(file != NULL, path);
    size_t size = fread(code, 1, sizeof code, file);
    require(feof(file), path);
    fclose(file);
    VkShaderModuleCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
        .codeSize = size,
        .pCode = code,
    };
    VkShaderModule module;
    CALL(vkCreateShaderModule, device, &info, NULL, &module);
    return module;
}

int main(int count, char **arguments) {
    require(count > 1, "usage: radv FILE...");
    VkDevice device = open_device();
    VkPipelineLayout layout = pipeline_layout(device);
    for (char **path = arguments + 1; *path; path++) {
        // Heads what the driver prints of this shader.
        fprintf(stderr, "\ncompiling %s\n", *path);
        VkComputePipelineCreateInfo info = {
            .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
            .stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
            .stage.stage = VK_SHADER_STAGE_COMPUTE_BIT,
            .stage.module = read_module(device, *path),
            .stage.pName = "main",
            .layout = layout,
        };
        VkPipeline pipeline;
        CALL(vkCreateComputePipelines, device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline);
    }
}
