/* Prints docs/reference/options.md from the option tables of the translators that are named. */
#include "xlators/common/translator.h"

#include <dlfcn.h>

static void
print_table(const struct sw_translator *translator)
{
    printf("\n## `user.xlator.%s.*`\n\n| Option | Default | Least | Most | Meaning "
           "|\n|---|---|---|---|---|\n",
           translator->name);
    for (const struct sw_option *option = translator->options; option->key; option++)
        printf("| `%s` | %s | %s | %s | %s%s |\n", option->key,
               option->default_text ? option->default_text : "", option->least ? option->least : "",
               option->most ? option->most : "", option->description,
               option->at_start_only ? " A change applies when the brick next starts." : "");
}

int
main(int argc, char **argv)
{
    puts("# Volume options\n\n"
         "<!-- Made from the translators' option tables by `scripts/build release options.md`. "
         "-->\n\n"
         "These options belong to a volume, and apply to its running bricks:\n\n"
         "```sh\ngluster volume set scratch user.xlator.tier.hold-time 30s\n```\n\n"
         "glusterd does not check the value. A brick logs a bad one and keeps the old one. What "
         "belongs\nto a host is in [Settings](settings.md).");
    for (int i = 1; i < argc; i++) {
        void *module = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
        const struct sw_translator *translator = module ? dlsym(module, "sw_translator") : NULL;

        if (!translator) {
            (void)fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
        print_table(translator);
    }
    return 0;
}
